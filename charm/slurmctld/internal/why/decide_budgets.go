package why

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// checkBudget holds a job against GrpTRESMins or GrpWall. With "safe", Slurm starts only a job that can run to its
// time limit; otherwise any job, while something is left.
func (j *judge) checkBudget(l limit, c claim) (o obstacle, blocks bool) {
	// The limit of an account that has an allocation is Muster's means, and no figure for a person.
	if j.hasAllocation(l) {
		return obstacle{}, false
	}
	asked := int64(1)
	var promised int64
	if enforces(j.Config, "safe") {
		asked = product(c.amounts[l.resource], c.minutes)
		promised = l.holder.meters[everyone].TRES["GrpTRESRunMins"][l.resource].Used
	}
	if c.effect.UsageFactor == 0 && l.unit == "" {
		l.Used = 0
		promised = 0
	}
	left := max(l.Limit-l.Used, 0)
	switch {
	case max(asked, 1) > l.Limit:
		return j.excess(l, c, product(c.amounts[l.resource], c.minutes)), true
	case asked+promised <= left && left > 0:
		return obstacle{}, false
	}
	o = found(report.Waits, "", "%s has %s left of %s (%s)", sentenceCase(l.holder.id.String()), l.words(left), l.words(l.Limit), l.key)
	if promised > 0 {
		o.Text += ", of which running jobs may still use " + l.words(min(promised, left))
	}
	if enforces(j.Config, "safe") {
		o.Text += ", and this job asks for " + l.words(asked)
	}
	return j.withRelief(o, l, c, asked, promised), true
}

// withRelief finishes an obstacle with how its budget fills again, if it does.
func (j *judge) withRelief(o obstacle, l limit, c claim, asked, promised int64) obstacle {
	isCounted := strings.HasSuffix(j.Config.Get("PriorityType"), "multifactor")
	halfLife, _ := slurmdb.ParseSeconds(j.Config.Get("PriorityDecayHalfLife"))
	period := strings.ToLower(j.Config.Get("PriorityUsageResetPeriod"))
	effect, doubt := j.effectOf(l.holder.id.QOS)
	switch {
	case isCounted && slices.Contains([]string{"daily", "weekly", "monthly", "quarterly", "yearly"}, period):
		o.Text += ". Slurm clears the usage " + period + "."
	case isCounted && halfLife > 0 && doubt != "":
		o.Outlook = report.Unknown
		o.Text += ". The usage decays unless the QOS has the flag NoDecay, which only the database knows."
	case isCounted && halfLife > 0 && !effect.Has("NoDecay"):
		o.Text += ". The usage halves every " + span(halfLife/60) + "."
		// Slurm counts whole minutes, so usage that is under one more than the room is low enough.
		if halvings := math.Log2(float64(l.Used) / float64(l.Limit-asked+1)); halvings > 0 {
			o.Until = j.Now.Add(time.Duration(halvings*float64(halfLife)) * time.Second)
		}
	case asked+l.Used <= l.Limit && l.Used < l.Limit:
		o.Outlook = report.Unknown
		o.Text += ". The usage does not decay, so it starts only if those jobs end early."
	default:
		o.Outlook = report.Never
		o.Text += ". The usage does not decay."
		if enforces(j.Config, "safe") {
			o = o.fixedBy(c.shortenToFit(l.resource, l.Limit-l.Used-promised)...)
		}
		return o.fixedBy(j.setLimit(l, c, "raise", l.Used+promised+product(c.amounts[l.resource], c.minutes)))
	}
	return o
}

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
			o := found(report.Unknown, "", "%s has an allocation, and Muster has no figures for it yet.", name)
			blocks := true
			if at >= 0 {
				o, blocks = j.checkAllocation(j.Allocations[at], c)
			}
			if blocks {
				o.topic = allocationTopic(tres)
				obstacles = append(obstacles, o)
			}
		}
	}
	return obstacles
}

// hasOwnBudget reports whether a QOS has GrpTRESMins for the TRES, which Slurm then heeds instead of the accounts'.
func (j *judge) hasOwnBudget(c claim, tres string) bool {
	return slices.ContainsFunc([]string{c.qos, c.partition.QOS}, func(name string) bool {
		qos := j.accountsOf(c.job.User).qos[name]
		return qos != nil && qos.TRES["GrpTRESMins"][tres].Limited
	})
}

func (j *judge) checkAllocation(a Allocation, c claim) (o obstacle, blocks bool) {
	asked := product(c.amounts[a.TRES], c.minutes)
	figures := fmt.Sprintf("%s has %s left", a.Account, timeOf(a.TRES, a.Left))
	if a.Free < a.Left {
		figures += ", of which running jobs may still use " + timeOf(a.TRES, a.Left-a.Free)
	}
	isTimed := !isUntimed(c.minutes)
	switch {
	case isTimed && asked <= a.Free && a.Left > 0, !isTimed && a.AdmitsUntimed:
		isHeldBack := readReason(c.job.Reason).topic == allocationTopic(a.TRES)
		return found(report.Waits, "", "%s. That is enough, and Muster adjusts Slurm's limit at its next pass.", figures), isHeldBack
	case isTimed:
		figures += ", and this asks for " + timeOf(a.TRES, asked)
	case a.Free > 0:
		o = found(report.Unknown, "", "%s, and queued jobs ask for %s. A job without a time limit starts only once all of those fit.", figures, timeOf(a.TRES, a.Queued))
		if !a.Renews.IsZero() && a.Queued <= a.Budget {
			o.Outlook = report.Waits
		}
		return o.fixedBy(c.shortenToFit(a.TRES, a.Free)...), true
	default:
		asked = 1
	}
	switch {
	case max(asked, 1) > a.Budget:
		o = found(report.Never, "", "%s. That is more than its whole allocation of %s.", figures, timeOf(a.TRES, a.Budget))
		return o.fixedBy(c.shortenToFit(a.TRES, a.Free)...).fixedBy(j.raiseAllocation(a, asked)), true
	case asked > a.Left && !a.Renews.IsZero():
		return found(report.Waits, "", "%s. The allocation starts afresh, with %s.", figures, timeOf(a.TRES, a.Budget)).until(a.Renews), true
	case asked > a.Left:
		o = found(report.Never, "", "%s. The allocation does not renew.", figures)
		return o.fixedBy(c.shortenToFit(a.TRES, a.Free)...).fixedBy(j.raiseAllocation(a, asked)), true
	case !a.Renews.IsZero():
		return found(report.Waits, "", "%s. It starts if the other jobs leave enough, or else when the allocation starts afresh.", figures), true
	}
	return found(report.Unknown, "", "%s. The allocation does not renew, so it starts only if the other jobs leave enough.", figures), true
}

func (j *judge) raiseAllocation(a Allocation, asked int64) report.Remedy {
	hours := (a.Budget - a.Free + asked + 59) / 60
	account, _ := j.optionAccount(a.Account)
	line := account.Line
	if account.Allocation != nil {
		line = account.Allocation.Line
	}
	name := strings.TrimPrefix(a.TRES, "gres/") + "-hours"
	return j.editAccounts(fmt.Sprintf("raise %s of %s to %d or more", name, a.Account, hours), line)
}
