package accounts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const whyReplaced = "the database was replaced or restored"

// listChanges compares each goal with the database, and writes its entry for the record.
func (c *comparison) listChanges() {
	untracked := map[string]int{}
	for _, g := range c.goals {
		record, found := c.before.Records[g.id]
		lasting := g.lasting()
		differences := slurmdb.Differences(g.id, overlay(lasting, g.temporary), record.Values)
		isWithheld := c.withhold(g, differences, untracked)
		count := len(c.changes)
		switch {
		case !g.exists:
		case !found:
			c.add(g, differences)
		default:
			c.move(g)
			c.modify(g, differences)
		}
		// What was put back stays settled, so that a pass which is killed first leaves the next one the same reason.
		isNews := func(change Change) bool { return change.Verb != PutBack && change.Verb != Adjust }
		settled := g.exists && !isWithheld && !slices.ContainsFunc(c.changes[count:], isNews)
		c.keepEntry(g, lasting, settled)
	}
	c.moveDefaultAccounts()
	c.reportUntracked(untracked)
	c.reportLostCapitals()
}

// withhold takes from the differences each key that has to wait, and reports whether there was any. untracked gets a line
// for each resource that the database lacks, since sacctmgr would refuse the whole record over it.
func (c *comparison) withhold(g *goal, differences slurmdb.Values, untracked map[string]int) bool {
	count := len(differences)
	for key, value := range differences {
		_, tres := key.Split()
		switch {
		case tres != "" && !slices.Contains(c.before.TRES, tres):
			untracked[tres] = cmp.Or(untracked[tres], g.lineOf(key))
			delete(differences, key)
		case value != "" && accounttree.KillsJobs(key) && c.mayKillJobs():
			// The record makes slurm.conf need "safe", and its load calls for the next check.
			c.isIncomplete = true
			delete(differences, key)
		}
	}
	return len(differences) < count
}

func (c *comparison) reportUntracked(untracked map[string]int) {
	for _, tres := range slices.Sorted(maps.Keys(untracked)) {
		if tres == accounttree.GPU {
			c.notes = append(c.notes, "the limits on GPUs wait until the cluster has some")
			continue
		}
		c.report(juju.Blocked("accounts: line %d: the database does not track %s, so its limits wait; add it to AccountingStorageTRES in slurm-conf-parameters",
			untracked[tres], tres))
	}
}

// reportLostCapitals names the users whom slurmctld cannot find, since it looks them up by the name in the database.
func (c *comparison) reportLostCapitals() {
	var names []string
	for user, spelling := range c.spellings {
		if record, found := c.before.Records[slurmdb.UserID(user)]; found && record.Spelling != spelling {
			names = append(names, spelling)
		}
	}
	slices.Sort(names)
	if len(names) > 0 {
		c.report(juju.Active("accounts: %s may be unable to submit, since the database has dropped the capitals; "+
			"give slurmdbd Parameters=PreserveCaseUser, and rename the user with sacctmgr", words.Labelled("user", names, step.MaxNames)))
	}
}

func (g *goal) lineOf(name slurmdb.Key) int {
	key, _ := g.keys.Get(name)
	return cmp.Or(key.Line, g.line)
}

func (c *comparison) add(g *goal, values slurmdb.Values) {
	change := Change{Verb: Add, ID: g.id, Parent: g.parent, Values: values, Line: g.line, Why: "the option names it"}
	if g.id.Entity == slurmdb.Association {
		change.Spelling = c.spellings[g.id.User]
	}
	switch {
	case g.id.Entity == slurmdb.User && len(values) == 0:
		return
	case g.standing == leaving:
		change.Why = "a job or a partition still needs it"
	case c.isRefilling():
		change.Why = whyReplaced
	case g.was.Settled && !g.was.Leaving:
		change.Why = "it was deleted by hand"
	case g.group != "":
		change.Why = "group " + g.group + " has the user"
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) move(g *goal) {
	from := c.before.Records[g.id].Parent
	to := c.after.Records[g.id].Parent
	if from == to {
		return
	}
	change := Change{Verb: Move, ID: g.id, Parent: to, Line: g.line, Why: "the option has it there"}
	if g.was.Settled && g.was.Parent == to {
		change.Why = c.whyPutBack("it was moved under " + from + " by hand")
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) whyPutBack(byHand string) string {
	if c.isRefilling() {
		return whyReplaced
	}
	return byHand
}

// modify makes a change for each reason that some of the differences have.
func (c *comparison) modify(g *goal, differences slurmdb.Values) {
	start := len(c.changes)
	for _, key := range differences.Keys() {
		verb, why := c.reasonFor(g, key, differences[key])
		at := slices.IndexFunc(c.changes[start:], func(change Change) bool { return change.Verb == verb })
		if at < 0 {
			at = len(c.changes) - start
			c.changes = append(c.changes, Change{Verb: verb, ID: g.id, Values: slurmdb.Values{}, Line: g.lineOf(key), Why: why})
		}
		c.changes[start+at].Values[key] = differences[key]
	}
	for i := start; i < len(c.changes); i++ {
		change := &c.changes[i]
		if change.Verb == PutBack {
			change.Why = c.whyPutBack("it was changed by hand to " + c.present(g.id, change.Values).String())
		}
		if _, setsDefault := differences[slurmdb.DefaultQOS]; !setsDefault && change.Values[slurmdb.QOSLevel] != "" {
			change.KeepsDefault = c.before.Records[g.id].Values[slurmdb.DefaultQOS]
		}
	}
}

// present returns what the database has for some keys.
func (c *comparison) present(id slurmdb.ID, keys slurmdb.Values) slurmdb.Values {
	values := slurmdb.Values{}
	for key := range keys {
		values[key] = cmp.Or(c.before.Records[id].Values[key], id.Default(key))
	}
	return values
}

// reasonFor explains why a key needs a value. The first case that matches decides.
func (c *comparison) reasonFor(g *goal, key slurmdb.Key, value string) (_ Verb, why string) {
	_, isTemporary := g.temporary[key]
	_, wasTemporary := g.was.Former[key]
	_, isAllocated := g.allocated[key]
	_, isGiven := g.keys.Get(key)
	allocated, wasAllocated := g.was.Allocated[key]
	given, wasGiven := g.was.Keys[key]
	isClosing := slices.Contains(closingKeys(g.id), key) || key == slurmdb.Flags
	_, isRecorded := c.Check.Record.Entries[g.id].Former[key]
	switch {
	case isTemporary && isClosing:
		return Close, "the option no longer names it"
	case isTemporary:
		return Lend, g.loan
	case wasTemporary && !isRecorded:
		return Set, c.whyPutBack("an interrupted change had cleared it")
	case wasTemporary && isClosing:
		return Set, "it is open again"
	case wasTemporary:
		return Set, "no job needs the QOS that it was lent"
	case isAllocated && (g.allocation != g.was.Allocation || !g.was.Settled && c.before.Records[g.id].Values[key] == ""):
		return Set, "its allocation is " + g.allocation
	case isGiven && g.was.Settled && wasGiven && given == value:
		return PutBack, ""
	case isAllocated && wasAllocated && allocated == value && !c.wasAdjusting(g.id):
		return PutBack, ""
	case isAllocated:
		return Adjust, "the limit follows what is left of its allocation"
	case isGiven:
		return Set, "the option says so"
	case wasAllocated:
		return Set, "it has that allocation no more"
	}
	return Set, "the option no longer gives the key"
}

// wasAdjusting reports that the last check meant to adjust an account's limits, and may have been killed first.
func (c *comparison) wasAdjusting(id slurmdb.ID) bool {
	return slices.ContainsFunc(c.Check.Record.Pending, func(change Change) bool { return change.Verb == Adjust && change.ID == id })
}

// buildsTree reports a change without which enforcement could refuse a user whom the option lets in, or miss a limit.
func (change Change) buildsTree() bool {
	return change.ID.Entity != slurmdb.Coordinator && !slices.Contains([]Verb{Adjust, Close, Delete}, change.Verb)
}

// The ranks, in the order in which changes are made: a loan before the change that takes the QOS away, and what is given
// before what is taken. The client puts the changes of one rank in order.
const (
	qosRank = iota
	loanRank
	newAccountRank
	accountRank
	newUserRank
	userRank
	closingRank
	deletionRank
)

func (change Change) rank() int {
	entity := change.ID.Entity
	switch {
	case change.Verb == Delete:
		return deletionRank
	case change.Verb == Close:
		return closingRank
	case change.Verb == Lend:
		return loanRank
	case entity == slurmdb.QOS:
		return qosRank
	case entity == slurmdb.Account && change.Verb == Add:
		return newAccountRank
	case entity == slurmdb.Account:
		return accountRank
	case change.Verb == Add && entity != slurmdb.Coordinator:
		return newUserRank
	}
	return userRank
}

// inDatabase returns the change as the client takes it.
func (change Change) inDatabase() slurmdb.Change {
	op := slurmdb.Modify
	switch {
	// A user comes with the first association.
	case change.Verb == Add && change.ID.Entity != slurmdb.User:
		op = slurmdb.Add
	case change.Verb == Move:
		op = slurmdb.Move
	case change.Verb == Delete:
		op = slurmdb.Delete
	}
	return slurmdb.Change{Op: op, ID: change.ID, Parent: change.Parent, Values: change.Values, Spelling: change.Spelling}
}

// isDone reports whether the database shows the change.
func (change Change) isDone(db slurmdb.Database) bool {
	record, found := db.Records[change.ID]
	switch change.Verb {
	case Add:
		return found
	case Delete:
		return !found
	case Move:
		return record.Parent == change.Parent
	}
	return found && slurmdb.Differences(change.ID, change.Values, record.Values) == nil
}
