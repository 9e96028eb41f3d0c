package accounts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// loan is what one association's jobs need beyond its list of QOS.
type loan struct {
	qos  []string
	jobs []*slurm.JobAccount
}

// lendQOS lets a user keep a QOS that the option takes away, for as long as a job of theirs has it. Slurm checks a queued
// job's QOS again before each start. Everyone else loses the QOS at once.
func (c *comparison) lendQOS() {
	loans := map[slurmdb.ID]loan{}
	for i := range c.snapshot.Jobs {
		job := &c.snapshot.Jobs[i]
		for _, partition := range orOneEmpty(job.Partitions) {
			id, _ := c.after.association(job, partition)
			if qos := c.qosTakenFrom(job, id); len(qos) > 0 {
				loans[id] = loan{qos: append(loans[id].qos, qos...), jobs: append(loans[id].jobs, job)}
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(loans), slurmdb.ID.Compare) {
		c.lend(id, loans[id])
	}
}

// qosTakenFrom returns those of a job's QOS that its association is about to lose. It includes one that Slurm has already
// turned the job away for, if the option has a say: the job came just as the QOS went, or the database was replaced.
func (c *comparison) qosTakenFrom(job *slurm.JobAccount, id slurmdb.ID) (taken []string) {
	if !c.after.Has(id) {
		return nil
	}
	allowed := c.after.allowedQOS(id)
	isOwned := c.goalOf[id] != nil || c.goalOf[slurmdb.AccountID(id.Account)] != nil
	wasAccepted := job.Reason == slurm.ReasonInvalidQOS || job.Reason == slurm.ReasonInvalidAccount
	for _, qos := range job.QOS {
		if slices.Contains(allowed, qos) || !c.after.Has(slurmdb.QOSID(qos)) {
			continue
		}
		if isOwned && wasAccepted || c.before.Has(id) && slices.Contains(c.before.allowedQOS(id), qos) {
			taken = append(taken, qos)
		}
	}
	return taken
}

func (c *comparison) lend(id slurmdb.ID, needed loan) {
	g := c.addGoal(goal{id: id, standing: keysOnly, exists: true})
	allowed := c.after.allowedQOS(id)
	lent := slices.Compact(slices.Sorted(slices.Values(needed.qos)))
	g.setTemporary(slurmdb.QOSLevel, strings.Join(slices.Sorted(slices.Values(slices.Concat(allowed, lent))), ","))
	// A job that names no QOS gets the only one in the list. With a second, it would get normal, and be refused.
	if len(allowed) == 1 && c.after.inherited(id, slurmdb.DefaultQOS) == "" {
		g.setTemporary(slurmdb.DefaultQOS, allowed[0])
	}
	jobs := words.Labelled("job", idsOf(needed.jobs), step.MaxNames)
	g.loan = "it is needed for " + jobs
	c.projectGoal(g)
	c.watchRecord(reference{jobs: needed.jobs}.lastJob())
	if g.standing != leaving {
		c.waiting = append(c.waiting, fmt.Sprintf("%s keeps QOS %s for %s", id, strings.Join(lent, ", "), jobs))
	}
}

// nameStrandedJobs names each queued job that a lowered limit leaves unable to start, for as long as that is so. The
// limit takes effect all the same: it is what the operator has asked for, and new jobs could put it off for ever.
func (c *comparison) nameStrandedJobs() {
	enforced := c.Values.Enforcement()
	wasNamed := map[uint32]bool{}
	for _, number := range c.Progress.Stranded {
		wasNamed[number] = true
	}
	var stranded []*slurm.JobAccount
	var firstWhy string
	for _, job := range c.queuedJobs() {
		isInvalid := job.Reason == slurm.ReasonInvalidAccount || job.Reason == slurm.ReasonInvalidQOS
		if len(c.changes) == 0 && enforced == c.Progress.Enforced && !wasNamed[job.Number] && !isInvalid {
			continue
		}
		why := c.after.whyStranded(job, enforced)
		if why == "" {
			continue
		}
		isNew := c.before.whyStranded(job, c.Progress.Enforced) == ""
		if isNew {
			c.blameChange(job, why)
		}
		if isNew || isInvalid || wasNamed[job.Number] {
			stranded = append(stranded, job)
			c.stranded = append(c.stranded, job.Number)
		}
		if len(stranded) == 1 && firstWhy == "" {
			firstWhy = why
		}
	}
	if len(stranded) > 0 {
		c.watchState(stranded[0])
		c.report(juju.Active("accounts: %s cannot start until you change the limit or the job: %s", words.Labelled("job", idsOf(stranded), step.MaxNames), firstWhy))
	}
}

// blameChange tells plan and the history of the first job that each change strands. why begins with the record that is to blame.
func (c *comparison) blameChange(job *slurm.JobAccount, why string) {
	const note = "; this leaves job "
	for i := range c.changes {
		change := &c.changes[i]
		if strings.HasPrefix(why, change.ID.String()+" has ") && !strings.Contains(change.Why, note) {
			change.Why += note + job.ID + " unable to start"
			return
		}
	}
}
