package why

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func (j *judge) hasAllocation(l limit) bool {
	account, _ := j.optionAccount(l.holder.id.Account)
	if l.holder.id.Entity != slurmdb.Account || l.key != slurmdb.GrpTRESMins || account.Allocation == nil {
		return false
	}
	_, isLimited := account.Allocation.Minutes[l.resource]
	return isLimited
}

// IsShortOfBudget reports whether Slurm holds the job back for a limit that may be an allocation's.
func (f Facts) IsShortOfBudget() bool {
	records, _ := f.Records.Get()
	return slices.ContainsFunc(selectRecords(f.Job, records), func(job slurm.JobDetail) bool {
		about := readReason(job.Reason).topic
		return isQueued(&job) && (about == allocationTopic(accounttree.CPU) || about == allocationTopic(accounttree.GPU))
	})
}

func allocationTopic(tres string) topic { return limitTopic(false, slurmdb.GrpTRESMins, kindOf(tres)) }

// allocationObstacles holds a job against the allocation of each account above it.
func (j *judge) allocationObstacles(c claim) (obstacles []obstacle) {
	// These explain Slurm's reason if every allocation has enough.
	var ample []obstacle
	for _, name := range accountNames(c.lineage) {
		account, _ := j.optionAccount(name)
		if account.Allocation == nil {
			continue
		}
		for _, tres := range slices.Sorted(maps.Keys(account.Allocation.Minutes)) {
			if c.amounts[tres] == 0 || j.hasOwnBudget(c, tres) {
				continue
			}
			at := slices.IndexFunc(j.Allocations, func(a Allocation) bool { return a.Account == name && a.TRES == tres })
			switch {
			case at < 0:
				obstacles = append(obstacles, found(report.Unknown, allocationTopic(tres), "%s has an allocation, and Muster has no figures for it yet.", name))
			case !j.Allocations[at].admits(c):
				obstacles = append(obstacles, j.shortage(j.Allocations[at], c))
			case readReason(c.job.Reason).topic == allocationTopic(tres):
				ample = append(ample, j.heldBack(j.Allocations[at], c))
			}
		}
	}
	if len(obstacles) == 0 {
		obstacles = ample
	}
	for i, o := range obstacles {
		obstacles[i] = j.allowForOutage(o)
	}
	return obstacles
}

// allowForOutage takes "waits" back if that needs a change of Slurm's limit, which only the database can make.
func (j *judge) allowForOutage(o obstacle) obstacle {
	_, err := j.Entitlements.Get()
	if o.Outlook == report.Waits && errors.Is(err, slurm.ErrDatabaseDown) && !o.Until.After(j.Now) {
		o.Outlook = report.Unknown
		o.Text += " But Muster can change Slurm's limit only once the database is back."
	}
	return o
}

// hasOwnBudget reports whether a QOS has GrpTRESMins for the TRES, which Slurm then heeds instead of the accounts'.
func (j *judge) hasOwnBudget(c claim, tres string) bool {
	return slices.ContainsFunc([]string{c.qos, c.partition.QOS}, func(name string) bool {
		qos := j.accountsOf(c.job.User).qos[name]
		return qos != nil && qos.TRES["GrpTRESMins"][tres].Limited
	})
}

func (a Allocation) admits(c claim) bool {
	if isUntimed(c.minutes) {
		return a.AdmitsUntimed
	}
	return product(c.amounts[a.TRES], c.minutes) <= a.Free && a.Left > 0
}

func (a Allocation) figures() string {
	text := fmt.Sprintf("%s has %s left", a.Account, timeOf(a.TRES, a.Left))
	if a.Free < a.Left {
		text += ", of which running jobs may still use " + timeOf(a.TRES, a.Left-a.Free)
	}
	return text
}

// heldBack is for a job that fits an allocation by what it asks for, and that Slurm holds back all the same.
func (j *judge) heldBack(a Allocation, c claim) obstacle {
	about := allocationTopic(a.TRES)
	given := j.mostCPUs(c)
	if a.TRES == accounttree.CPU && !isUntimed(c.minutes) && product(given, c.minutes) > a.Free {
		o := found(report.Unknown, about, "%s. That is enough for what this asks for, but Slurm counts whole cores, which can come to %s.",
			a.figures(), timeOf(a.TRES, product(given, c.minutes)))
		c.amounts = map[string]int64{a.TRES: given}
		return o.fixedBy(c.shortenToFit(a.TRES, a.Free)...)
	}
	return found(report.Waits, about, "%s. That is enough, and Muster adjusts Slurm's limit within two minutes.", a.figures())
}

// mostCPUs allows for a job that gets every thread of its cores.
func (j *judge) mostCPUs(c claim) int64 {
	threads := int64(1)
	for _, s := range j.sites[c.partition.Name] {
		threads = max(threads, int64(s.ThreadsPerCore))
	}
	if threads == 1 {
		return c.amounts[accounttree.CPU]
	}
	nodes := max(c.amounts["node"], 1)
	cores := (c.amounts[accounttree.CPU] + nodes*threads - 1) / (nodes * threads)
	return cores * nodes * threads
}

// shortage is for a job that an allocation does not admit now.
func (j *judge) shortage(a Allocation, c claim) obstacle {
	about := allocationTopic(a.TRES)
	figures := a.figures()
	asked := int64(1)
	if !isUntimed(c.minutes) {
		asked = max(product(c.amounts[a.TRES], c.minutes), 1)
		figures += ", and this asks for " + timeOf(a.TRES, asked)
	}
	shorten := c.shortenToFit(a.TRES, a.Free)
	renews := !a.Renews.IsZero()
	var o obstacle
	switch {
	case a.Budget == 0:
		o = found(report.Never, about, "The allocation of %s is %s.", a.Account, timeOf(a.TRES, 0))
	case asked > a.Budget:
		o = found(report.Never, about, "%s. That is more than its whole allocation of %s.", figures, timeOf(a.TRES, a.Budget))
	case asked > a.Left && !renews:
		o = found(report.Never, about, "%s. The allocation does not renew.", figures)
	case isUntimed(c.minutes) && (a.Free > 0 || a.Queued > a.Budget):
		o = found(report.Unknown, about, "%s, and queued jobs ask for %s. A job without a time limit starts only once all of those fit.", figures, timeOf(a.TRES, a.Queued))
		if renews && a.Queued <= a.Budget {
			o.Outlook = report.Waits
		}
		return o.fixedBy(shorten...)
	case asked > a.Left:
		return found(report.Waits, about, "%s. The allocation starts afresh, with %s.", figures, timeOf(a.TRES, a.Budget)).until(a.Renews)
	case renews:
		return found(report.Waits, about, "%s. It starts if the other jobs leave enough, or else when the allocation starts afresh.", figures)
	default:
		return found(report.Unknown, about, "%s. The allocation does not renew, so it starts only if the other jobs leave enough.", figures)
	}
	if c.effect.UsageFactor == 0 && a.Left > 0 {
		o = o.unless("it may start a job whose QOS has a UsageFactor of 0")
	}
	return o.fixedBy(shorten...).fixedBy(j.raiseAllocation(a, asked))
}

func (j *judge) raiseAllocation(a Allocation, asked int64) report.Remedy {
	hours := (a.Budget - a.Free + a.Debt + asked + 59) / 60
	account, _ := j.optionAccount(a.Account)
	line := account.Line
	if account.Allocation != nil {
		line = account.Allocation.Line
	}
	name := strings.TrimPrefix(a.TRES, "gres/") + "-hours"
	return j.editAccounts(fmt.Sprintf("raise %s of %s to %d or more", name, a.Account, hours), line)
}
