package slurm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// maxNames is how many records one command names. It keeps an argument far below Linux's limit.
const maxNames = 200

// namesArg stands for the names in a command, until the changes that share the command are known.
const namesArg = "name="

// script is the sacctmgr commands that make one change. Changes with the same script are made together.
type script struct {
	// prepare runs first, and its failure is not reported: main then fails, or has no effect.
	prepare [][]string
	main    []string
	// restore takes prepare back if main fails.
	restore []string
}

// batch is a script and the changes that it makes.
type batch struct {
	script
	changes []slurmdb.Change
}

// nameOf returns the name by which a command finds the record of a change.
func nameOf(c slurmdb.Change) string {
	return cmp.Or(c.Spelling, c.ID.User, c.ID.Account, c.ID.QOS)
}

// fill puts the names of a batch into one of its commands.
func (b batch) fill(command []string) []string {
	var names []string
	for _, change := range b.changes {
		names = append(names, nameOf(change))
	}
	slices.Sort(names)
	args := slices.Concat([]string{"-i"}, command)
	args[slices.Index(args, namesArg)] += strings.Join(slices.Compact(names), ",")
	return args
}

// batches groups changes by their scripts, in the order of each group's first change.
func batches(changes []slurmdb.Change, scriptOf func(slurmdb.Change) script) []batch {
	var all []batch
	open := map[string]int{}
	for _, change := range changes {
		s := scriptOf(change)
		key := strings.Join(slices.Concat(slices.Concat(s.prepare...), s.main, s.restore), "\x00")
		at, found := open[key]
		if !found || len(all[at].changes) == maxNames {
			at = len(all)
			open[key] = at
			all = append(all, batch{script: s})
		}
		all[at].changes = append(all[at].changes, change)
	}
	return all
}

// settings returns values as sacctmgr takes them in a command.
func settings(id slurmdb.ID, values slurmdb.Values) []string {
	var args []string
	for _, pair := range values.Pairs() {
		value := pair.Value
		if text, whole := values[pair.Key]; whole && text == "" {
			value = clearing(id, pair.Key)
		}
		args = append(args, wireName(pair.Key)+"="+value)
	}
	return args
}

// clearing returns the text that clears a key.
func clearing(id slurmdb.ID, key slurmdb.Key) string {
	info, _ := slurmdb.Lookup(id.Entity, string(key))
	switch {
	case id.Default(key) != "":
		return id.Default(key)
	case info.Kind == slurmdb.AccountFlags:
		return slurmdb.NoUsersAreCoords
	case info.Kind == slurmdb.Text, info.Kind == slurmdb.QOSList, info.Kind == slurmdb.QOSLevels:
		// -1 would be that text, or take away a QOS named 1.
		return ""
	}
	return "-1"
}

// initialValues returns the values with which a record is added.
func initialValues(c slurmdb.Change) slurmdb.Values {
	values := slurmdb.Values{}
	if c.ID.Entity == slurmdb.Account {
		// Slurm would choose the parent's name, which a move would leave behind.
		values[slurmdb.Organization] = c.ID.Default(slurmdb.Organization)
	}
	maps.Copy(values, slurmdb.Differences(c.ID, c.Values, nil))
	return values
}

func addScript(db slurmdb.Database, c slurmdb.Change) script {
	here := "cluster=" + db.Cluster
	var command []string
	switch c.ID.Entity {
	case slurmdb.QOS:
		command = []string{"add", "qos", namesArg}
	case slurmdb.Account:
		command = []string{"add", "account", namesArg, here, "parent=" + c.Parent}
	case slurmdb.Coordinator:
		command = []string{"add", "coordinator", namesArg, "account=" + c.ID.Account}
	default:
		command = []string{"add", "user", namesArg, "account=" + c.ID.Account, here}
		if c.ID.Partition != "" {
			command = append(command, "partition="+c.ID.Partition)
		}
	}
	return script{main: append(command, settings(c.ID, initialValues(c))...)}
}

// partitionArg matches one association of a user in an account. Without it a command would reach those of every partition.
func partitionArg(id slurmdb.ID) string {
	return "partition=" + cmp.Or(id.Partition, `""`)
}

func modifyCommand(db slurmdb.Database, id slurmdb.ID, args ...string) []string {
	here := "cluster=" + db.Cluster
	var command []string
	switch id.Entity {
	case slurmdb.QOS:
		command = []string{"modify", "qos", "where", namesArg}
	case slurmdb.Account:
		command = []string{"modify", "account", "where", namesArg, here}
	case slurmdb.User:
		command = []string{"modify", "user", "where", namesArg, here}
	default:
		command = []string{"modify", "user", "where", namesArg, "account=" + id.Account, here, partitionArg(id)}
	}
	return slices.Concat(command, []string{"set"}, args)
}

func modifyScript(db slurmdb.Database, c slurmdb.Change) script {
	if c.ID.Entity == slurmdb.User {
		return modifyUserScript(db, c)
	}
	set := func(values slurmdb.Values) []string { return modifyCommand(db, c.ID, settings(c.ID, values)...) }
	have := db.Records[c.ID].Values
	if !mustEmptyFirst(c.Values[slurmdb.QOSLevel], have[slurmdb.QOSLevel]) {
		return script{main: set(c.Values)}
	}
	// Slurm refuses a list without the default QOS even for a moment, so the default goes and comes back with the list.
	before := slurmdb.Values{slurmdb.QOSLevel: have[slurmdb.QOSLevel], slurmdb.DefaultQOS: have[slurmdb.DefaultQOS]}
	after := maps.Clone(before)
	maps.Copy(after, c.Values)
	return script{
		prepare: [][]string{set(slurmdb.Values{slurmdb.QOSLevel: "", slurmdb.DefaultQOS: ""})},
		main:    set(after),
		restore: set(before),
	}
}

func isRelative(list string) bool {
	return strings.HasPrefix(list, "+") || strings.HasPrefix(list, "-")
}

// mustEmptyFirst reports whether a list of QOS would keep something old. slurmdbd merges a relative list into the one that it has.
func mustEmptyFirst(want, have string) bool {
	if !isRelative(want) || have == "" {
		return false
	}
	wanted := slurmdb.Values{slurmdb.QOSLevel: want}.QOSNames()
	held := slurmdb.Values{slurmdb.QOSLevel: have}.QOSNames()
	return !isRelative(have) || slices.ContainsFunc(held, func(name string) bool { return !slices.Contains(wanted, name) })
}

func modifyUserScript(db slurmdb.Database, c slurmdb.Change) script {
	addWCKeys := func(list string) []string {
		return []string{"add", "user", namesArg, "cluster=" + db.Cluster, "wckey=" + list}
	}
	values := maps.Clone(c.Values)
	delete(values, slurmdb.WCKeys)
	if len(values) == 0 {
		return script{main: addWCKeys(c.Values[slurmdb.WCKeys])}
	}
	s := script{main: modifyCommand(db, c.ID, settings(c.ID, values)...)}
	for _, key := range []slurmdb.Key{slurmdb.DefaultWCKey, slurmdb.WCKeys} {
		if list := c.Values[key]; list != "" {
			s.prepare = append(s.prepare, addWCKeys(list))
		}
	}
	return s
}

func moveScript(db slurmdb.Database, c slurmdb.Change) script {
	return script{main: modifyCommand(db, c.ID, "parent="+c.Parent)}
}

// deleteScript deletes one record. With allPartitions, it deletes all of a user's associations with the account.
func deleteScript(db slurmdb.Database, id slurmdb.ID, allPartitions bool) script {
	here := "cluster=" + db.Cluster
	var command []string
	switch id.Entity {
	case slurmdb.QOS:
		command = []string{"delete", "qos", "where", namesArg}
	case slurmdb.Account:
		command = []string{"delete", "account", "where", namesArg}
		// Naming the cluster leaves the account's description and coordinators, which another cluster may need.
		if len(db.OtherClusters) > 0 {
			command = append(command, here)
		}
	case slurmdb.Coordinator:
		command = []string{"delete", "coordinator", namesArg, "account=" + id.Account}
	default:
		command = []string{"delete", "user", "where", namesArg, "account=" + id.Account, here}
		if !allPartitions {
			command = append(command, partitionArg(id))
		}
	}
	return script{main: command}
}
