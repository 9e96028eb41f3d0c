package accounts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// maxAlike is how many changes of one kind get a line each. More share one line, so that a first load hides nothing else.
	maxAlike = 25
	// maxListed is how many names such a line gives, and maxWaiting how many records that wait plan lists.
	maxListed  = 10
	maxWaiting = 50
	// eventsKept bounds the events that wait for a history which cannot be written.
	eventsKept = 500
)

var pastTense = map[Verb]string{
	Add: "added", Move: "moved", Set: "changed", PutBack: "put back", Adjust: "adjusted", Lend: "lent a QOS to", Close: "closed", Delete: "deleted",
}

func imperative(verb Verb) string { return string(verb) }

// describe words changes in their order, with tense for each verb.
func describe(changes []Change, tense func(Verb) string) (lines []step.Description) {
	type kind struct {
		verb   Verb
		entity slurmdb.Entity
	}
	alike := map[kind][]Change{}
	for _, change := range changes {
		k := kind{change.Verb, change.ID.Entity}
		alike[k] = append(alike[k], change)
	}
	isSummed := map[kind]bool{}
	for _, change := range changes {
		k := kind{change.Verb, change.ID.Entity}
		switch {
		case len(alike[k]) <= maxAlike:
			lines = append(lines, step.Change(tense(change.Verb)+" "+change.object(), change.reason()))
		case !isSummed[k]:
			isSummed[k] = true
			lines = append(lines, summary(tense(change.Verb), alike[k]))
		}
	}
	return lines
}

func (change Change) object() string {
	text := change.ID.String()
	if change.Parent != "" {
		text += " under " + change.Parent
	}
	if len(change.Values) > 0 && change.Verb != Close {
		text += " (" + change.Values.String() + ")"
	}
	return text
}

func (change Change) reason() string {
	if change.Line == 0 {
		return change.Why
	}
	return fmt.Sprintf("%s (line %d)", change.Why, change.Line)
}

func summary(verb string, changes []Change) step.Description {
	ids := make([]slurmdb.ID, len(changes))
	why := changes[0].Why
	for i, change := range changes {
		ids[i] = change.ID
		if change.Why != changes[0].Why {
			why = changes[0].Why + ", and other reasons"
		}
	}
	return step.Change(verb+" "+listRecords(ids), why)
}

// listRecords counts records of one entity and names the first, as in "12 accounts (art, biology and 10 more)".
func listRecords(ids []slurmdb.ID) string {
	names := make([]string, len(ids))
	for i, id := range ids[:min(maxListed, len(ids))] {
		_, names[i], _ = strings.Cut(id.String(), " ")
	}
	noun, _, _ := strings.Cut(ids[0].String(), " ")
	count := words.Count(len(ids), noun)
	if ids[0].Entity == slurmdb.QOS {
		count = strings.TrimSuffix(count, "s")
	}
	return count + " (" + words.List(names, maxListed) + ")"
}

// events adds one for each change that the last check began and the database now shows. It then drops those that the history has.
func (c *comparison) events() []Event {
	record := c.Check.Record
	var done []Change
	for _, change := range record.Pending {
		if change.Verb != Adjust && change.isDone(c.before.Database) {
			done = append(done, change)
		}
	}
	var causes []string
	for _, line := range describe(done, func(verb Verb) string { return pastTense[verb] }) {
		causes = append(causes, line.String())
	}
	causes = append(causes, c.Allocations.Events...)
	if len(causes) == 0 {
		return record.Events
	}

	events := slices.DeleteFunc(slices.Clone(record.Events), func(event Event) bool { return event.Number <= c.Recorded })
	number := c.Recorded
	if len(events) > 0 {
		number = events[len(events)-1].Number
	}
	for _, cause := range causes {
		number++
		events = append(events, Event{Number: number, Event: report.Event{Time: c.Now.UTC().Truncate(time.Second), Kind: report.AccountChange, Cause: cause}})
	}
	return events[max(0, len(events)-eventsKept):]
}

// waitingProblems puts the first thing that waits in the status. None of them keeps the cluster from working.
func (c *comparison) waitingProblems() []juju.Status {
	if len(c.waiting) == 0 {
		return nil
	}
	return []juju.Status{juju.Active("accounts: %s", words.List(c.waiting, 1))}
}

// Describe returns the section of the plan, or nil if the pass has not read the database.
func (d Decision) Describe() *report.PlannedAccounts {
	c := d.compared
	if c == nil {
		return nil
	}
	waiting := slices.Clone(c.waiting[:min(maxWaiting, len(c.waiting))])
	if more := len(c.waiting) - len(waiting); more > 0 {
		waiting = append(waiting, fmt.Sprintf("and %d more", more))
	}
	return &report.PlannedAccounts{
		Changes:   describe(c.changes, imperative),
		NextCheck: d.nextCheck.UTC(),
		Waiting:   append(waiting, c.notes[:min(maxWaiting, len(c.notes))]...),
		LeftAlone: c.leftAlone(),
	}
}

// leftAlone lists the records that Muster does not own, and the keys that it does not own of the rest.
func (c *comparison) leftAlone() (lines []string) {
	records := map[slurmdb.Entity][]slurmdb.ID{}
	var keys []string
	for _, id := range slices.SortedFunc(maps.Keys(c.before.Records), slurmdb.ID.Compare) {
		entry, isOwned := c.entries[id]
		if (!isOwned || entry.KeysOnly) && !id.IsBuiltIn() && id.Entity != slurmdb.User {
			records[id.Entity] = append(records[id.Entity], id)
			continue
		}
		if values := c.unownedValues(id, entry); len(values) > 0 {
			keys = append(keys, values.String()+" of "+id.String())
		}
	}
	for _, entity := range slices.Sorted(maps.Keys(records)) {
		lines = append(lines, listRecords(records[entity]))
	}
	if len(keys) > 0 {
		lines = append(lines, words.List(keys, maxListed))
	}
	return lines
}

func (c *comparison) unownedValues(id slurmdb.ID, entry Entry) slurmdb.Values {
	owned := overlay(entry.Keys, entry.Allocated, entry.Former)
	values := maps.Clone(c.before.Records[id].Values)
	maps.DeleteFunc(values, func(key slurmdb.Key, value string) bool {
		_, isOwned := owned[key]
		// Slurm sets these by itself.
		isAutomatic := key == slurmdb.DefaultAccount || id.IsBuiltIn() && (key == slurmdb.Description || key == slurmdb.AdminLevel || value == slurmdb.NormalQOS)
		return isOwned || isAutomatic || key == slurmdb.Organization && value == c.before.Records[id].Parent
	})
	return values
}
