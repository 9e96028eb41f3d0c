package accounttree

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// identifier gives one text for all names of a key, so that a key hides its alias in a merge.
func identifier(entity slurmdb.Entity) func(string) string {
	return func(name string) string {
		info, known := slurmdb.Lookup(entity, name)
		if !known {
			return strings.ToLower(name)
		}
		for shorthand, tres := range info.Shorthands {
			if strings.EqualFold(shorthand, name) {
				return string(info.Key.For(tres))
			}
		}
		return string(info.Key)
	}
}

// addKey reads one of sacctmgr's keys.
func (p *parser) addKey(keys *Keys, entity slurmdb.Entity, e entry) {
	info, known := slurmdb.Lookup(entity, e.key)
	if !known {
		p.addUnknownKey(entity, e)
		return
	}
	values, ok := p.values(entity, e)
	if !ok {
		p.doubtful[info.Key] = true
	}
	for _, name := range values.Keys() {
		first, twice := keys.add(Key{Name: name, Value: values[name], Line: e.line})
		if twice {
			p.faults.add(e.line, e.key, "sets %s a second time; the first is on line %d", name, first.Line)
		}
	}
}

func (p *parser) values(entity slurmdb.Entity, e entry) (_ slurmdb.Values, ok bool) {
	text, ok := p.text(e)
	if !ok {
		return nil, false
	}
	values, err := slurmdb.Parse(entity, e.key, text)
	if _, unknown := errors.AsType[*slurmdb.UnknownKeyError](err); unknown {
		p.addUnknownKey(entity, e)
	} else if err != nil {
		p.faults.add(e.line, e.key, "has a bad value: %v", err)
	}
	return values, err == nil
}

// notSettings are the keys of sacctmgr that the option says in another way, or not at all.
var notSettings = map[string]string{
	"parent":   "list an account under its parent's accounts",
	"name":     "write the name as a key, as in physics: {Fairshare: 10}",
	"cluster":  "the option is for this cluster",
	"rawusage": "it resets usage once, so run sacctmgr for that",
	"newname":  "it renames a user once, so run sacctmgr for that",
}

// places say where in the option the keys of each entity go.
var places = map[slurmdb.Entity]string{
	slurmdb.QOS:         "a QOS",
	slurmdb.Account:     "an account",
	slurmdb.Association: "a user or a group in an account",
	slurmdb.User:        "a user at the top",
}

func (p *parser) addUnknownKey(entity slurmdb.Entity, e entry) {
	if p.isRefused(e) {
		return
	}
	if advice, found := notSettings[strings.ToLower(e.key)]; found {
		p.faults.add(e.line, e.key, "cannot be given; %s", advice)
		return
	}
	known := keyNames(entity)
	for _, other := range []slurmdb.Entity{slurmdb.Association, slurmdb.Account, slurmdb.QOS, slurmdb.User} {
		if other != entity && slices.ContainsFunc(keyNames(other), func(name string) bool { return strings.EqualFold(name, e.key) }) {
			p.faults.add(e.line, e.key, "is a key of %s, not of %s", places[other], places[entity])
			return
		}
	}
	p.addUnknown(e, places[entity], known)
}

// keyNames lists every name that the option takes for an entity, the usual ones first.
func keyNames(entity slurmdb.Entity) (names []string) {
	infos := slurmdb.Keys(entity)
	if entity == slurmdb.Account {
		names = slices.Clone(accountKeys)
	}
	if entity == slurmdb.Association {
		names = []string{partitionKey}
		infos = slices.Concat(infos, slurmdb.Keys(slurmdb.User))
	}
	for _, info := range infos {
		names = append(names, string(info.Key))
	}
	for _, info := range infos {
		names = slices.Concat(names, info.Aliases, slices.Sorted(maps.Keys(info.Shorthands)))
	}
	return names
}

// isRefused saves the search for advice on a key that aliases repeat.
func (p *parser) isRefused(e entry) bool {
	return p.isDone() || slices.ContainsFunc(p.faults, func(f Fault) bool { return f.Line == e.line && f.Key == e.key })
}

// addUnknown refuses a key, with the likeliest cause.
func (p *parser) addUnknown(e entry, place string, known []string) {
	if p.isRefused(e) {
		return
	}
	advice := ""
	before, _, _ := strings.Cut(strings.Replace(e.key, ":", "=", 1), "=")
	isJoined := slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, before) })
	nearest := words.Nearest(e.key, known)
	switch {
	case isJoined:
		advice = "; put a colon and a space between a key and its value"
	case e.inBraces && isEmpty(e.value):
		advice = "; between { and }, put quotes around a value that has a comma"
	case nearest != "":
		advice = "; did you mean " + nearest + "?"
	}
	p.faults.add(e.line, e.key, "is not a key of %s%s", place, advice)
}
