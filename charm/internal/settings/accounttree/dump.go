package accounttree

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Dump is what `sacctmgr dump` has written for one cluster.
type Dump struct {
	Database slurmdb.Database
	// LeftOut has each key that the option cannot hold. It is not limited to [MaxFaults].
	LeftOut []Fault
}

var (
	// dumpLine also takes the prefix that sacctmgr puts on the copy that it prints.
	dumpLine = regexp.MustCompile(`(?i)^(?:sacctmgr: )?(cluster|parent|account|user|qos)\s*-\s*(.*)$`)
	// qosHeading starts the output of `sacctmgr -P show qos`.
	qosHeading  = regexp.MustCompile(`(?i)^name\|`)
	clusterLine = regexp.MustCompile(`(?im)^\x{feff}?[ \t]*(sacctmgr: )?cluster[ \t]*-[ \t]*\S`)
)

// IsDump reports whether a text looks like a dump, and not like slurm.conf.
func IsDump(text string) bool { return clusterLine.MatchString(strings.ReplaceAll(text, "\r", "\n")) }

// ReadDump reads the file that `sacctmgr dump` writes. Up to Slurm 24.11 that file has no QOS, so it may be followed
// by the output of `sacctmgr -P show qos`. The error is a [Faults].
func ReadDump(text string) (Dump, error) {
	r := dumpReader{parent: Root, lineOf: map[slurmdb.ID]int{}}
	r.Database.Records = map[slurmdb.ID]slurmdb.Record{slurmdb.AccountID(Root): {}}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var pending strings.Builder
	for line := range strings.Lines(text) {
		r.line++
		line = typed.Trim(line)
		if start, continues := strings.CutSuffix(line, `\`); continues && !strings.HasPrefix(line, "#") {
			pending.WriteString(start)
			continue
		}
		r.read(pending.String() + line)
		pending.Reset()
	}
	r.read(pending.String())
	if r.Database.Cluster == "" {
		r.faults.add(0, "", "there is no line such as Cluster - 'name'; make the file with `sacctmgr dump CLUSTER file=FILE`")
	}
	r.checkCoordinators()
	if err := r.faults.err(); err != nil {
		return Dump{}, err
	}
	return r.Dump, nil
}

type dumpReader struct {
	Dump
	faults Faults
	line   int
	// parent is the account of the last Parent line.
	parent string
	// columns are those of the table of QOS that is being read.
	columns []string
	lineOf  map[slurmdb.ID]int
}

// field is one KEY=VALUE of a line.
type field struct{ key, value string }

func (r *dumpReader) read(line string) {
	match := dumpLine.FindStringSubmatch(line)
	switch {
	case r.faults.isFull(), line == "" || strings.HasPrefix(line, "#"):
	case match != nil && !r.isRow(line):
		r.columns = nil
		if name, fields, ok := r.split(match[2]); ok {
			r.record(strings.ToLower(match[1]), name, fields)
		}
	case qosHeading.MatchString(line):
		r.columns = strings.Split(line, "|")
	case r.columns != nil:
		r.qosRow(strings.Split(line, "|"))
	default:
		r.faults.add(r.line, "", "the line does not start with Cluster, Parent, Account, User or QOS and a dash")
	}
}

// isRow tells the row of a QOS such as user-long from a line for the user long.
func (r *dumpReader) isRow(line string) bool {
	return r.columns != nil && strings.Count(line, "|") == len(r.columns)-1
}

var (
	// sacctmgr escapes nothing, so a quote ends a value only before the next key, a comment or the end of the line.
	quotedValue = regexp.MustCompile(`^\s*(?:'(.*?)'|"(.*?)")\s*(?::\s*(\w+\s*[+-]?=.*)|:?\s*(?:#.*)?)$`)
	// A colon in gres/gpu:a100=2 ends nothing.
	bareValue = regexp.MustCompile(`^((?:/[^=,:#]*:|[^:#'"])*)(?::(.*)|#.*|)$`)
	fieldKey  = regexp.MustCompile(`^\s*(\w+)\s*([+-]?)=(.*)$`)
)

// maxFields is twice as many keys as any record has.
const maxFields = 100

// split reads NAME:KEY=VALUE:KEY=VALUE.
func (r *dumpReader) split(text string) (name string, fields []field, ok bool) {
	name, rest, ok := cutValue(text)
	for ok && typed.Trim(rest) != "" && !strings.HasPrefix(typed.Trim(rest), "#") {
		match := fieldKey.FindStringSubmatch(rest)
		if match == nil || len(fields) == maxFields {
			ok = false
			break
		}
		next := field{key: match[1]}
		next.value, rest, ok = cutValue(match[3])
		if sign := match[2]; sign != "" {
			next.value = sign + strings.ReplaceAll(next.value, ",", ","+sign)
		}
		fields = append(fields, next)
	}
	if !ok || name == "" {
		r.faults.add(r.line, "", "the line must go on with 'NAME':KEY=VALUE:KEY='VALUE'; check its quotes and colons")
	}
	return name, fields, ok && name != ""
}

func cutValue(text string) (value, rest string, ok bool) {
	if match := quotedValue.FindStringSubmatch(text); match != nil {
		return typed.Trim(match[1] + match[2]), match[3], true
	}
	if match := bareValue.FindStringSubmatch(text); match != nil {
		return typed.Trim(match[1]), match[2], true
	}
	return "", "", false
}

func (r *dumpReader) record(kind, spelling string, fields []field) {
	name := strings.ToLower(spelling)
	switch kind {
	case "qos":
		r.qosLine(name, fields)
	case "cluster":
		if r.Database.Cluster != "" {
			r.faults.add(r.line, name, "is a second cluster; give the dump of one")
		}
		r.Database.Cluster = name
		r.set(slurmdb.AccountID(Root), fields)
	case "parent":
		if !r.Database.Has(slurmdb.AccountID(name)) {
			r.faults.add(r.line, name, "is not an account that an earlier line has defined")
		}
		r.parent = name
	case "account":
		if name != Root {
			r.add(slurmdb.AccountID(name), slurmdb.Record{Parent: r.parent})
		}
		r.set(slurmdb.AccountID(name), fields)
	default:
		r.user(name, fields)
		if spelling != name {
			record := r.Database.Records[slurmdb.UserID(name)]
			record.Spelling = spelling
			r.Database.Records[slurmdb.UserID(name)] = record
		}
	}
}

// add refuses a record that has had a line.
func (r *dumpReader) add(id slurmdb.ID, record slurmdb.Record) {
	if first, twice := r.lineOf[id]; twice {
		r.faults.add(r.line, "", "%s is given twice; the first is on line %d", id, first)
		return
	}
	r.lineOf[id] = r.line
	r.Database.Records[id] = record
}

var wholeNumber = regexp.MustCompile(`^\d+$`)

func (r *dumpReader) qosLine(name string, fields []field) {
	for i, f := range fields {
		// The dump counts seconds here, where sacctmgr takes a bare number for minutes.
		if strings.EqualFold(f.key, "PreemptExemptTime") && wholeNumber.MatchString(f.value) {
			fields[i].value = "0:" + f.value
		}
	}
	r.add(slurmdb.QOSID(name), slurmdb.Record{})
	r.set(slurmdb.QOSID(name), fields)
}

func (r *dumpReader) qosRow(cells []string) {
	if len(cells) != len(r.columns) {
		r.faults.add(r.line, "", "the row has %d columns, and its heading has %d", len(cells), len(r.columns))
		return
	}
	var fields []field
	for i, cell := range cells[1:] {
		fields = append(fields, field{key: r.columns[i+1], value: cell})
	}
	r.set(slurmdb.QOSID(strings.ToLower(cells[0])), fields)
}

// user reads a line that has a user's association, the user's own keys and the accounts that the user coordinates.
func (r *dumpReader) user(name string, fields []field) {
	var own, limits []field
	partition := ""
	for _, f := range fields {
		_, isOwn := slurmdb.Lookup(slurmdb.User, f.key)
		switch {
		case isOwn:
			own = append(own, f)
		case isPartitionKey(f.key):
			partition = strings.ToLower(f.value)
		case strings.EqualFold(f.key, "Coordinator"):
			for _, account := range split(strings.ToLower(f.value)) {
				id := slurmdb.CoordinatorID(typed.Trim(account), name)
				r.Database.Records[id] = slurmdb.Record{}
				r.lineOf[id] = cmp.Or(r.lineOf[id], r.line)
			}
		default:
			limits = append(limits, f)
		}
	}
	r.set(slurmdb.UserID(name), own)
	id := slurmdb.AssociationID(r.parent, name, partition)
	r.add(id, slurmdb.Record{})
	r.set(id, limits)
}

// checkCoordinators drops the coordinators of another cluster's accounts, which a user's line lists too.
func (r *dumpReader) checkCoordinators() {
	for _, id := range r.Database.IDs(slurmdb.Coordinator) {
		if !r.Database.Has(slurmdb.AccountID(id.Account)) {
			delete(r.Database.Records, id)
			r.LeftOut = append(r.LeftOut, newFault(r.lineOf[id], "Coordinator", "names %s, which is no account of this cluster", shown(id.Account)))
		}
	}
}

// set adds values to a record, and makes the record if there is none. As in a database, a default is no value.
func (r *dumpReader) set(id slurmdb.ID, fields []field) {
	record := r.Database.Records[id]
	for _, f := range fields {
		// sacctmgr writes (null) for a text that is missing.
		if f.value == "" || f.value == "(null)" {
			continue
		}
		values, err := slurmdb.Parse(id.Entity, f.key, f.value)
		if _, unknown := errors.AsType[*slurmdb.UnknownKeyError](err); unknown {
			r.LeftOut = append(r.LeftOut, newFault(r.line, f.key, "of %s is not a key that the option accounts has", id))
		} else if err != nil {
			r.LeftOut = append(r.LeftOut, newFault(r.line, f.key, "of %s cannot be used: %v", id, err))
		}
		for name, value := range slurmdb.Differences(id, values, nil) {
			if record.Values == nil {
				record.Values = slurmdb.Values{}
			}
			record.Values[name] = value
		}
	}
	r.Database.Records[id] = record
}
