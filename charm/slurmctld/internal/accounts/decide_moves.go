package accounts

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func (c *comparison) isMoving(account string) bool {
	id := slurmdb.AccountID(account)
	return c.before.Has(id) && c.before.Records[id].Parent != c.after.Records[id].Parent
}

func (c *comparison) moving() (goals []*goal) {
	for _, g := range c.goals {
		if g.id.Entity == slurmdb.Account && c.isMoving(g.id.Account) {
			goals = append(goals, g)
		}
	}
	return goals
}

// cancelMove returns the parent that the account keeps.
func (c *comparison) cancelMove(account slurmdb.ID) (parent string) {
	record := c.after.Records[account]
	record.Parent = c.before.Records[account].Parent
	c.after.Records[account] = record
	return record.Parent
}

// postponeLowerMoves leaves a move to a later check while an account above the new parent has yet to move. Slurm 24.11
// would let an account become its own descendant.
func (c *comparison) postponeLowerMoves() {
	var postponed []*goal
	for _, g := range c.moving() {
		if slices.ContainsFunc(c.after.Lineage(g.parent), c.isMoving) {
			postponed = append(postponed, g)
		}
	}
	for _, g := range postponed {
		c.cancelMove(g.id)
		c.isIncomplete = true
	}
}

// holdHarmfulMoves leaves an account where it is while a queued job in it could not start under the new parent. It
// reports whether it has.
func (c *comparison) holdHarmfulMoves() (held bool) {
	for _, g := range c.moving() {
		job, why := c.harmOfMove(g.id)
		if job == nil {
			continue
		}
		parent := c.cancelMove(g.id)
		c.watchState(job)
		c.waiting = append(c.waiting, fmt.Sprintf("%s stays under %s, since job %s could not start under %s: %s", g.id, parent, job.ID, g.parent, why))
		held = true
	}
	return held
}

func (c *comparison) harmOfMove(account slurmdb.ID) (_ *slurm.JobAccount, why string) {
	enforced := c.Values.Enforcement()
	reservation := c.reservationLostByMove(account.Account)
	moved := c.after.Records[account]
	unmoved := c.after
	unmoved.Records = maps.Clone(c.after.Records)
	unmoved.Records[account] = slurmdb.Record{Parent: c.before.Records[account].Parent, Values: moved.Values}
	for _, job := range c.queuedJobs() {
		association, _ := c.before.association(job, "")
		if !slices.Contains(c.before.Lineage(association.Account), account.Account) || unmoved.whyStranded(job, enforced) != "" {
			continue
		}
		if why := c.after.whyStranded(job, enforced); why != "" {
			return job, why
		}
		if reservation != "" {
			return job, "it may need reservation " + reservation
		}
	}
	return nil, ""
}

// reservationLostByMove names a reservation that an account can use only through its present parents.
func (c *comparison) reservationLostByMove(account string) string {
	for _, reservation := range c.snapshot.Reservations {
		isNamed := func(above string) bool { return slices.Contains(reservation.Accounts, above) }
		if slices.ContainsFunc(c.before.Lineage(account), isNamed) && !slices.ContainsFunc(c.after.Lineage(account), isNamed) {
			return slurm.CleanReason(reservation.Name)
		}
	}
	return ""
}
