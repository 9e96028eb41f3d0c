package slurm

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"
)

const (
	jobFields = "JobIDRaw,Submit,Start,End,State,ElapsedRaw,Suspended,AssocID,AllocTRES,User,Partition,Account"
	// stepFields come after jobFields.
	stepFields = "TotalCPU,TRESUsageInTot"
	// energy is a total in joules, and no amount that a job holds.
	energy = "energy"
)

// The places of the fields.
const (
	idField = iota
	submitField
	startField
	endField
	stateField
	elapsedField
	suspendedField
	associationField
	allocatedField
	userField
	partitionField
	accountField
	cpuTimeField
	gatheredField
)

// sacct returns the records of the jobs that waited or ran in a period.
func (c *Client) sacct(ctx context.Context, period Period, fields string, options ...string) (*sacctRecords, error) {
	// Unless associations are enforced, a job's account is any text, with any delimiter that its user can foresee.
	delimiter := "<" + rand.Text()[:8] + ">"
	args := []string{"--local", "--allusers", "--duplicates", "--noheader", "--noconvert", "--parsable", "--delimiter=" + delimiter,
		"--starttime=" + timeArgument(period.Since), "--endtime=" + timeArgument(period.Until), "--format=" + fields}
	out, err := c.askForUsage(ctx, "sacct", append(args, options...)...)
	return &sacctRecords{
		rest: out, delimiter: delimiter, fields: make([]string, strings.Count(fields, ",")+1),
		names: map[string]string{}, allocations: map[string]map[string]int64{},
	}, err
}

// sacctRecords steps through sacct's output. After the first fault, err is set and there are no more records.
type sacctRecords struct {
	rest, delimiter string
	fields          []string
	err             error
	// names holds copies, so that a name which is kept does not keep the whole output.
	names       map[string]string
	allocations map[string]map[string]int64
}

func (r *sacctRecords) next() bool {
	if r.err != nil || r.rest == "" {
		return false
	}
	record := r.rest
	whole := true
	for i := 0; whole && i < len(r.fields); i++ {
		r.fields[i], r.rest, whole = strings.Cut(r.rest, r.delimiter)
	}
	if whole {
		r.rest, whole = strings.CutPrefix(r.rest, "\n")
	}
	if !whole {
		r.fail("not a whole record", record)
	}
	return whole
}

func (r *sacctRecords) fail(what, text string) {
	if r.err == nil {
		r.err = badOutput(what, text)
	}
}

// jobRecord is a job's record, before it is cut to a window.
type jobRecord struct {
	JobUsage
	state JobState
	// elapsed leaves out the time that the job was suspended.
	elapsed, suspendedInAll int64
}

func (r *sacctRecords) isStep() bool { return strings.Contains(r.fields[idField], ".") }

func (r *sacctRecords) job() jobRecord {
	return jobRecord{
		JobUsage: JobUsage{
			Charged:        Charged{Account: r.name(accountField), User: r.name(userField)},
			Partition:      r.name(partitionField),
			HasAssociation: r.number(r.fields[associationField]) != 0,
			Number:         uint32(r.number(r.fields[idField])),
			Start:          r.time(startField),
			End:            r.time(endField),
			submitted:      r.time(submitField),
			tres:           r.allocation(),
		},
		state:          JobState(r.name(stateField)),
		elapsed:        r.number(r.fields[elapsedField]),
		suspendedInAll: int64(r.seconds(suspendedField)),
	}
}

func (r *sacctRecords) name(field int) string {
	name, known := r.names[r.fields[field]]
	if !known {
		name = strings.Clone(r.fields[field])
		r.names[name] = name
	}
	return name
}

func (r *sacctRecords) number(text string) int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		r.fail("not a number", text)
	}
	return number
}

func (r *sacctRecords) time(field int) time.Time {
	t, err := parseTime(r.fields[field])
	if err != nil {
		r.fail("not a time", r.fields[field])
	}
	return t
}

// seconds reads [DAYS-][HOURS:]MINUTES:SECONDS[.MILLISECONDS]. For a time that is out of range, sacct prints a word.
func (r *sacctRecords) seconds(field int) float64 {
	text := r.fields[field]
	if text == "" || text == "INVALID" {
		return 0
	}
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days = "0"
		clock = text
	}
	var seconds float64
	for part := range strings.SplitSeq(clock, ":") {
		value, err := strconv.ParseFloat(part, 64)
		if err != nil {
			r.fail("not a length of time", text)
		}
		seconds = seconds*60 + value
	}
	return float64(r.number(days))*24*3600 + seconds
}

// allocation reads such as "cpu=2,mem=1500M". With --noconvert the only unit is M.
func (r *sacctRecords) allocation() map[string]int64 {
	tres, known := r.allocations[r.fields[allocatedField]]
	if known {
		return tres
	}
	text := strings.Clone(r.fields[allocatedField])
	tres = map[string]int64{}
	for pair := range strings.SplitSeq(text, ",") {
		name, count, _ := strings.Cut(pair, "=")
		if name != "" && name != energy && count != "NONE" {
			tres[name] = r.number(strings.TrimSuffix(count, "M"))
		}
	}
	r.allocations[text] = tres
	return tres
}
