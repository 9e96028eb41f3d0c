package slurmtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// asksDatabase reports whether a program talks only to slurmdbd.
func (c *call) asksDatabase() bool {
	return c.Name == "sacct" || c.Name == "sreport" || c.Name == "sacctmgr" && c.word(1) != "runawayjobs"
}

// serveDatabase answers a request that has reached slurmdbd.
func (c *Cluster) serveDatabase(call *call) host.Output {
	c.evolve()
	switch {
	case c.config == nil:
		return call.unanswered(noContact)
	case call.Name == "sacct":
		return c.sacct(call)
	case call.Name == "sreport":
		// No hour is ever rolled up.
		return host.Output{}
	}
	s := parseStatement(call.words)
	if s.verb == "show" || s.verb == "list" {
		return c.showDatabase(call, s)
	}
	changed := transaction{cluster: c, tables: maps.Clone(c.database.tables), statement: s}
	apply := changes[s.verb+" "+s.entity]
	switch {
	case apply == nil, !call.has("-i") && !call.has("--immediate"):
		return call.unsupported()
	case !s.isFor(c.name()):
		return refused(" " + errNothingChanged.Error())
	}
	if err := apply(&changed); err != nil {
		return refused(" " + err.Error())
	}
	c.database.commit(changed.tables)
	c.evolve()
	return host.Output{}
}

// statement is one command of sacctmgr.
type statement struct {
	verb, entity string
	// where has the keys that choose records, in lower case. options has the words without a value, such as woplimits.
	where   map[string]string
	options []string
	set     []slurmdb.Pair
}

var (
	conditions = []string{"name", "account", "user", "cluster", "partition", "parent", "wckey", "format"}
	options    = []string{"woplimits", "wopinfo", "withrawqoslevel", "onlydefaults", "withcoord", "withdeleted"}
)

func parseStatement(words []string) statement {
	s := statement{where: map[string]string{}}
	for i, word := range words {
		key, value, hasValue := strings.Cut(word, "=")
		switch lower := strings.ToLower(key); {
		case i == 0:
			s.verb = lower
		case i == 1:
			s.entity = strings.Replace(lower, "associations", "assoc", 1)
		case lower == "where", lower == "set":
		case slices.Contains(options, lower):
			s.options = append(s.options, lower)
		case !hasValue:
			s.where["name"] = word
		case slices.Contains(conditions, lower):
			s.where[lower] = strings.Trim(value, `"`)
		default:
			s.set = append(s.set, slurmdb.Pair{Key: slurmdb.Key(key), Value: value})
		}
	}
	return s
}

func (s statement) has(option string) bool { return slices.Contains(s.options, option) }

func (s statement) list(condition string) []string {
	return itemsOf(strings.ToLower(s.where[condition]))
}

// matches reports whether a name meets a condition. An empty condition matches only the empty name.
func (s statement) matches(condition, name string) bool {
	value, given := s.where[condition]
	return !given || value == name || slices.Contains(itemsOf(strings.ToLower(value)), strings.ToLower(name))
}

func (s statement) isFor(cluster string) bool { return s.matches("cluster", cluster) }

// values reads the keys of one entity. It passes over those of the other entity that the command also takes.
func (t *transaction) values(entity, also slurmdb.Entity) (slurmdb.Values, error) {
	values := slurmdb.Values{}
	for _, pair := range t.set {
		if _, elsewhere := slurmdb.Lookup(also, string(pair.Key)); elsewhere {
			continue
		}
		parsed, err := slurmdb.Parse(entity, string(pair.Key), pair.Value)
		if err != nil {
			return nil, fmt.Errorf("Unknown option: %s=%s: %w", pair.Key, pair.Value, err) //nolint:staticcheck // Slurm's words.
		}
		maps.Copy(values, parsed)
	}
	return values, errors.Join(t.checkQOS(values), t.checkTRES(values))
}

func (t *transaction) checkQOS(values slurmdb.Values) error {
	for _, key := range []slurmdb.Key{slurmdb.QOSLevel, slurmdb.DefaultQOS, slurmdb.Preempt} {
		for _, item := range itemsOf(values[key]) {
			if name := strings.TrimLeft(item, "+-"); t.tables[slurmdb.QOSID(name)] == nil {
				return fmt.Errorf("error: You gave a bad qos '%s'", name)
			}
		}
	}
	return nil
}

func (t *transaction) checkTRES(values slurmdb.Values) error {
	for _, key := range values.Keys() {
		if _, tres := key.Split(); tres != "" && !slices.Contains(t.cluster.tres(), tres) {
			return fmt.Errorf("error: slurmdb_format_tres_str: no TRES known by type %s", tres)
		}
	}
	return nil
}

// tres lists the resources that the database tracks.
func (c *Cluster) tres() []string {
	tres := []string{"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"}
	return append(tres, itemsOf(c.config.globals.Get("AccountingStorageTRES"))...)
}
