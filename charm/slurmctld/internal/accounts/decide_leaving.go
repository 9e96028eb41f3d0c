package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// While more than manyLeavers records are leaving, none is deleted before it has been closed for mistakeGrace. A file that
	// was cut short is often valid, and a deletion takes the fair-share usage and the keys that were set by hand.
	manyLeavers  = 25
	mistakeGrace = 24 * time.Hour
)

// closingKeys refuse every submission when they are 0, and let queued jobs start. A user has two, since a QOS that has
// either key overrides that one.
func closingKeys(id slurmdb.ID) []slurmdb.Key {
	switch id.Entity {
	case slurmdb.Association:
		return []slurmdb.Key{slurmdb.GrpSubmitJobs, slurmdb.MaxSubmitJobs}
	case slurmdb.Account, slurmdb.QOS:
		return []slurmdb.Key{slurmdb.GrpSubmitJobs}
	}
	return nil
}

func (c *comparison) isClosed(id slurmdb.ID) bool {
	isOpen := func(key slurmdb.Key) bool { return c.before.Records[id].Values[key] != "0" }
	return c.before.Has(id) && !slices.ContainsFunc(closingKeys(id), isOpen)
}

func (c *comparison) isLeaving(id slurmdb.ID) bool {
	g := c.goalOf[id]
	return g != nil && g.standing == leaving
}

func (c *comparison) leavers() (goals []*goal) {
	for _, g := range c.goals {
		if g.standing == leaving && g.exists {
			goals = append(goals, g)
		}
	}
	return goals
}

// keepWhatJobsNeed brings a leaving record back if it has gone while a partition, a reservation or an unfinished job needs it: the
// database was replaced, or the job was submitted at the last moment to a cluster that does not enforce closings.
func (c *comparison) keepWhatJobsNeed() {
	var bringBack func(id slurmdb.ID)
	bringBack = func(id slurmdb.ID) {
		if !c.isLeaving(id) || c.goalOf[id].exists {
			return
		}
		g := c.goalOf[id]
		g.exists = true
		if id.Entity == slurmdb.Account {
			g.parent = cmp.Or(g.parent, slurmdb.Root)
			bringBack(slurmdb.AccountID(g.parent))
		}
		if id.Entity == slurmdb.Association {
			bringBack(slurmdb.AccountID(id.Account))
		}
		c.projectGoal(g)
	}
	for _, keys := range c.Partitions {
		bringBack(slurmdb.QOSID(strings.ToLower(keys.Get("QOS"))))
	}
	for _, reservation := range c.snapshot.Reservations {
		for _, account := range reservation.Accounts {
			bringBack(slurmdb.AccountID(account))
		}
	}
	for i := range c.snapshot.Jobs {
		job := &c.snapshot.Jobs[i]
		if job.State.Stage() == slurm.StageFinished {
			continue
		}
		bringBack(slurmdb.AssociationID(job.Account, job.User, ""))
		for _, partition := range job.Partitions {
			bringBack(slurmdb.AssociationID(job.Account, job.User, strings.ToLower(partition)))
		}
		for _, qos := range job.QOS {
			bringBack(slurmdb.QOSID(qos))
		}
	}
}

// closeLeavers closes each leaving record, unless that would refuse jobs that the option allows.
func (c *comparison) closeLeavers() {
	leavers := c.leavers()
	if len(leavers) == 0 {
		return
	}
	unready := c.unreadyForClosing()
	needed := c.neededQOS()
	references := c.findReferences()
	for _, g := range leavers {
		_, wasClosed := g.was.Former[slurmdb.GrpSubmitJobs]
		switch {
		case needed[g.id] != "":
			c.waiting = append(c.waiting, fmt.Sprintf("%s stays open, since %s", g.id, needed[g.id]))
		case c.generalAssociation(g.id) != nil && len(references[g.id].jobs) > 0:
			// Slurm prefers it to the association for every partition, so closing it would keep the user out of this one.
			found := references[g.id]
			c.watchRecord(found.lastJob())
			c.waiting = append(c.waiting, fmt.Sprintf("%s stays open for %s", g.id, words.Labelled("job", idsOf(found.jobs), step.MaxNames)))
		case unready[g.id] && !wasClosed && c.before.Has(g.id):
		default:
			for _, key := range closingKeys(g.id) {
				g.setTemporary(key, "0")
			}
			c.suspendCoordinators(g)
		}
	}
}

// suspendCoordinators takes UsersAreCoords from an account that is closed, since its users could open it again.
func (c *comparison) suspendCoordinators(g *goal) {
	hasFlag := c.before.Records[g.id].Values[slurmdb.Flags] != "" || g.was.Former[slurmdb.Flags] != ""
	if g.id.Entity == slurmdb.Account && hasFlag {
		g.setTemporary(slurmdb.Flags, "")
	}
}

// unreadyForClosing has the records whose users have yet to get their new place, or from under which an account has yet to move.
func (c *comparison) unreadyForClosing() map[slurmdb.ID]bool {
	unready := map[slurmdb.ID]bool{}
	markLineage := func(account string) {
		for _, above := range c.before.Lineage(account) {
			unready[slurmdb.AccountID(above)] = true
		}
	}
	unplaced := map[string]bool{}
	for user := range c.newDefaultAccounts() {
		unplaced[user] = true
	}
	for _, g := range c.goals {
		if g.standing == named && g.id.Entity == slurmdb.Account {
			markLineage(g.id.Account)
		}
		if g.standing == named && g.id.Entity == slurmdb.Association && !c.before.Has(g.id) {
			unplaced[g.id.User] = true
		}
	}
	for _, g := range c.leavers() {
		if g.id.Entity == slurmdb.Association && unplaced[g.id.User] {
			unready[g.id] = true
			markLineage(g.id.Account)
		}
	}
	return unready
}

// neededQOS says, for each leaving QOS that jobs get without asking for it or that the option still offers, who needs it.
func (c *comparison) neededQOS() map[slurmdb.ID]string {
	needed := map[slurmdb.ID]string{}
	need := func(qos, why string) {
		// The least of several reasons is the same in every check.
		if id := slurmdb.QOSID(qos); c.isLeaving(id) && (needed[id] == "" || why < needed[id]) {
			needed[id] = why
		}
	}
	for name, keys := range c.Partitions {
		need(strings.ToLower(keys.Get("QOS")), "partition "+name+" has it as its QOS")
	}
	for id, record := range c.after.Records {
		if qos := record.Values[slurmdb.DefaultQOS]; qos != "" && !c.isLeaving(id) {
			need(qos, "it is the DefaultQOS of "+id.String())
		}
	}
	for _, g := range c.goals {
		for _, key := range g.keys {
			if key.Name != slurmdb.QOSLevel && key.Name != slurmdb.Preempt {
				continue
			}
			for qos := range strings.SplitSeq(key.Value, ",") {
				need(strings.TrimLeft(qos, "+-"), fmt.Sprintf("line %d still lists it", key.Line))
			}
		}
	}
	return needed
}

// deleteLeavers deletes each record that was seen closed a while before this check's reading, and to which that shows no reference.
func (c *comparison) deleteLeavers() {
	leavers := c.leavers()
	if len(leavers) == 0 {
		return
	}
	if enforced := c.Values.Enforcement(); enforced.Associations && !enforced.Limits {
		c.report(juju.Active("accounts: what has left the option takes jobs until it is deleted, since AccountingStorageEnforce lacks limits"))
	}
	references := c.findReferences()
	backlog, backlogErr := c.snapshot.Backlog.Get()
	areMany := len(leavers) > manyLeavers
	if areMany {
		const text = "%d records have left the option, so each stays closed for a day before it is deleted; if that is a mistake, put them back"
		c.waiting = slices.Insert(c.waiting, 0, fmt.Sprintf(text, len(leavers)))
	}
	for _, g := range leavers {
		closed := c.entries[g.id].Closed
		found := references[g.id]
		switch {
		case g.id.Entity == slurmdb.Coordinator:
			c.changes = append(c.changes, Change{Verb: Delete, ID: g.id, Why: "the option no longer names it"})
		case closed.IsZero():
		case len(found.jobs) > 0:
			c.watchRecord(found.lastJob())
			c.waiting = append(c.waiting, fmt.Sprintf("%s is closed, and stays for %s", g.id, words.Labelled("job", idsOf(found.jobs), step.MaxNames)))
		case len(found.others) > 0:
			slices.Sort(found.others)
			c.waiting = append(c.waiting, fmt.Sprintf("%s is closed, and stays for %s", g.id, words.List(slices.Compact(found.others), step.MaxNames)))
		case areMany && c.snapshot.Time.Sub(closed) < mistakeGrace:
		case c.snapshot.Time.Sub(closed) < closingGrace:
			c.checkWithin(closingGrace)
		case backlogErr != nil || backlog > 0:
			c.checkWithin(retryInterval)
			c.waiting = append(c.waiting, fmt.Sprintf("%s is closed, and stays until slurmctld has delivered its records", g.id))
		default:
			c.changes = append(c.changes, Change{Verb: Delete, ID: g.id, Why: c.whyDeleted(g.id)})
		}
	}
}

// whyDeleted leaves the keys that were set by hand in the history, since nothing else has them.
func (c *comparison) whyDeleted(id slurmdb.ID) string {
	const why = "it is closed, and nothing names it"
	if values := c.unownedValues(id, c.entries[id]); len(values) > 0 {
		return why + "; it had " + values.String() + " by hand"
	}
	return why
}

func idsOf(jobs []*slurm.JobAccount) []string {
	sorted := slices.SortedFunc(slices.Values(jobs), func(a, b *slurm.JobAccount) int { return cmp.Compare(a.Number, b.Number) })
	ids := make([]string, len(sorted))
	for i, job := range sorted {
		ids[i] = job.ID
	}
	return slices.Compact(ids)
}
