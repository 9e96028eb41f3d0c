package accounts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// needs returns what slurm.conf needs, short of beginning to enforce.
func (f Facts) needs(record Record) conffile.Accounts {
	tree := f.Check.Tree
	needs := conffile.Accounts{Safe: needsSafe(tree, record)}
	if tree.IsEmpty() && f.Check.Fault == nil {
		return needs
	}
	if tree.IsEmpty() {
		// With no good value to go by, all stays as it is.
		needs = f.Values.Accounts
	}
	needs.Reloaded = record.Reloaded
	needs.Stage = conffile.EnforcementWaits
	if f.Values.Enforcement().Associations && !record.Lifted {
		needs.Stage = conffile.EnforcementBegun
	}
	eachKey(tree, func(entity slurmdb.Entity, key accounttree.Key) {
		isPriority := key.Name == "Priority" && key.Value != ""
		needs.WeighsShares = needs.WeighsShares || key.Name == slurmdb.Fairshare
		needs.WeighsQOS = needs.WeighsQOS || isPriority && entity == slurmdb.QOS
		needs.WeighsAssociations = needs.WeighsAssociations || isPriority && entity != slurmdb.QOS
	})
	return needs
}

// needsSafe reports whether a limit that can kill a running job is wanted, or may still be in the database.
func needsSafe(tree accounttree.Tree, record Record) bool {
	needed := tree.HasAllocation()
	eachKey(tree, func(_ slurmdb.Entity, key accounttree.Key) {
		needed = needed || accounttree.KillsJobs(key.Name) && key.Value != ""
	})
	for _, entry := range record.Entries {
		needed = needed || len(entry.Allocated) > 0
		for key := range entry.Keys {
			needed = needed || accounttree.KillsJobs(key)
		}
	}
	return needed
}

func eachKey(tree accounttree.Tree, visit func(slurmdb.Entity, accounttree.Key)) {
	visitAll := func(entity slurmdb.Entity, keys accounttree.Keys) {
		for _, key := range keys {
			visit(entity, key)
		}
	}
	for _, qos := range tree.QOS {
		visitAll(slurmdb.QOS, qos.Keys)
	}
	for _, account := range tree.Accounts {
		visitAll(slurmdb.Account, account.Keys)
		for _, member := range slices.Concat(account.Users, account.Groups) {
			visitAll(slurmdb.Association, member.Keys)
		}
	}
}

// decideEnforcement reports whether enforcement may begin in this pass.
func (c *comparison) decideEnforcement(record *Record) bool {
	if c.Check.Tree.IsEmpty() {
		record.OnTrial = false
		record.Lifted = false
		c.reportLockout()
		return false
	}
	eventual := c.Values.OnceEnforced()
	eventual.Accounts.Safe = needsSafe(c.Check.Tree, *record)
	wanted := eventual.Enforcement()
	if c.Check.Tree.HasAllocation() && !wanted.Limits {
		c.report(juju.Active("accounts: no allocation stops a job, since AccountingStorageEnforce lacks limits"))
	}
	if c.Values.Enforcement().Associations {
		c.endTrial(record)
		record.Lifted = record.Lifted || c.replaced && c.doomedReservation() != ""
		return false
	}
	record.Lifted = false
	record.OnTrial = false
	if !wanted.Associations {
		return false
	}
	if why := c.whyNotEnforce(wanted); why != "" {
		c.report(juju.Waiting("accounts: nothing is enforced yet, since %s", why))
		return false
	}
	record.OnTrial = true
	// The load may be left to a later pass, which must look at the jobs again.
	c.checkWithin(0)
	return true
}

// reportLockout is for a site's own AccountingStorageEnforce, over a database that is new or has been replaced.
func (c *comparison) reportLockout() {
	isSitesOwn := c.Values.Accounts.Stage != conffile.EnforcementBegun
	if !isSitesOwn || !c.Values.Enforcement().Associations || c.hasUser() {
		return
	}
	c.report(juju.Blocked("only root can submit a job: AccountingStorageEnforce needs each user to be in an account, and the database has none; " +
		"set the option accounts, add them with sacctmgr, or remove that key"))
	c.checkWithin(retryInterval)
}

// endTrial lifts enforcement again if it has caught a job that was submitted between the reading and the reconfigure.
func (c *comparison) endTrial(record *Record) {
	if !record.OnTrial {
		return
	}
	access := c.Values.Enforcement()
	access.Limits = false
	mayQueue := c.mayQueue()
	isCaught := func(job slurm.JobAccount) bool { return mayQueue(&job) && c.after.whyStranded(&job, access) != "" }
	record.Lifted = slices.ContainsFunc(c.snapshot.Jobs, isCaught)
	record.OnTrial = record.Lifted
}

func (c *comparison) whyNotEnforce(wanted confpolicy.Enforcement) string {
	if c.isIncomplete {
		return "the database has yet to get the whole tree"
	}
	if c.hasUnknownGroup {
		return "that would lock out the members of a group that has not been resolved"
	}
	if !c.hasUser() {
		return "no user is in an account, and so everyone would be locked out"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Partitions)) {
		if qos := strings.ToLower(c.Partitions[name].Get("QOS")); qos != "" && !c.before.Has(slurmdb.QOSID(qos)) {
			return fmt.Sprintf("partition %s has the QOS %s, which the database lacks; add it under qos", name, qos)
		}
	}
	if why := c.doomedReservation(); why != "" {
		c.checkWithin(retryInterval)
		return why
	}
	return c.harmOfEnforcing(wanted)
}

// doomedReservation names a reservation for an account that the database lacks, or returns "". A slurmctld that enforces
// associations deletes such a reservation when it starts or reconfigures.
func (c *comparison) doomedReservation() string {
	for _, reservation := range c.snapshot.Reservations {
		for _, account := range reservation.Accounts {
			if !c.before.Has(slurmdb.AccountID(account)) {
				return fmt.Sprintf("Slurm would delete reservation %s, whose account %.40q the database lacks; add the account, or change the reservation",
					slurm.CleanReason(reservation.Name), account)
			}
		}
	}
	return ""
}

// hasUser leaves out the association that root always has, unless the option names it.
func (c *comparison) hasUser() bool {
	for id := range c.before.Records {
		if id.Entity == slurmdb.Association && !c.isLeaving(id) && (!id.IsBuiltIn() || c.goalOf[id] != nil) {
			return true
		}
	}
	return false
}

// mayQueue returns a test for a job that is queued, or that runs and would be requeued if its node failed.
func (c *comparison) mayQueue() func(*slurm.JobAccount) bool {
	runsOnce := map[uint32]bool{}
	for i := range c.Slurm.Jobs {
		job := &c.Slurm.Jobs[i]
		runsOnce[job.Number] = !job.Batch || !job.Requeue
	}
	return func(job *slurm.JobAccount) bool {
		return job.State.Stage() == slurm.StageQueued || job.State.Alive() && !runsOnce[job.Number]
	}
}

// harmOfEnforcing names the jobs that enforcement would strand or could kill, or returns "".
func (c *comparison) harmOfEnforcing(wanted confpolicy.Enforcement) string {
	mayQueue := c.mayQueue()
	strands := func(job *slurm.JobAccount) string {
		if !mayQueue(job) {
			return ""
		}
		// slurmctld finds a user by the name in the database.
		if user, found := c.before.Records[slurmdb.UserID(job.User)]; found && job.Spelling != "" && job.Spelling != user.Spelling {
			return "the database lacks the capitals of " + slurm.CleanReason(job.Spelling) + ", which need slurmdbd's Parameters=PreserveCaseUser"
		}
		return c.before.whyStranded(job, wanted)
	}
	if jobs, why := c.harmedJobs(strands); jobs != "" {
		return fmt.Sprintf("that would strand %s (%s); change the option or the job, or let it end", jobs, why)
	}
	kills := func(job *slurm.JobAccount) string {
		if !job.State.Alive() || !wanted.KillsJobs() {
			return ""
		}
		return c.before.killingLimit(job)
	}
	if jobs, why := c.harmedJobs(kills); jobs != "" {
		return fmt.Sprintf("that could kill %s (%s); add safe to AccountingStorageEnforce, or let it end", jobs, why)
	}
	return ""
}

// harmedJobs names the jobs for which harm gives a cause, and returns the first cause. It watches the job that may go last.
func (c *comparison) harmedJobs(harm func(*slurm.JobAccount) string) (names, why string) {
	var jobs []*slurm.JobAccount
	var first *slurm.JobAccount
	for i := range c.snapshot.Jobs {
		job := &c.snapshot.Jobs[i]
		cause := harm(job)
		if cause == "" {
			continue
		}
		jobs = append(jobs, job)
		if first == nil || job.Number < first.Number {
			first = job
			why = cause
		}
	}
	if first == nil {
		return "", ""
	}
	c.watchState(reference{jobs: jobs}.lastJob())
	c.checkWithin(retryInterval)
	return words.Labelled("job", idsOf(jobs), step.MaxNames), why
}
