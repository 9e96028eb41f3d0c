package why

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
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
