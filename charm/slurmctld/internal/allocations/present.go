package allocations

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Event is a change of an account's allocation, for the history.
type Event struct{ Account, What string }

// changes words the allocations that were renewed or spent between two checks. It passes over those that nobody uses.
func changes(before, after []Balance) (events []Event) {
	earlier := byID(before)
	for _, now := range after {
		was, isKnown := earlier[now.id()]
		switch {
		case !isKnown || was.Spent == 0 && now.Spent == 0:
		case !was.Renews.IsZero() && !now.Began.Before(was.Renews):
			what := fmt.Sprintf("its allocation of %s is renewed; it had spent %s", now.hours(now.Budget), was.hours(was.Spent))
			events = append(events, Event{Account: now.Account, What: what})
		case was.Left() > 0 && now.Left() == 0:
			events = append(events, Event{Account: now.Account, What: fmt.Sprintf("its allocation of %s is spent", now.hours(now.Budget))})
		}
	}
	return events
}

// mayOverspend warns while the limits are all or nothing.
func (f Facts) mayOverspend(reading Reading) juju.Status {
	return juju.Active(
		"give %s a DefaultTime, since QOS %s has DenyOnLimit; until then a job can start that does not fit its allocation",
		words.Labelled("partition", reading.WithoutDefaultTime, 3), words.List(f.denyingQOS(), 3))
}

// blockedUntimed names a job that does not fit and so keeps those with no time limit waiting. Their users cannot mend that.
func blockedUntimed(budgets []budget) []juju.Status {
	for _, entry := range budgets {
		waits := func(job slurm.Claim) bool { return job.Untimed && isInLine(job) }
		tooLarge := slices.IndexFunc(entry.jobs, func(job slurm.Claim) bool { return !job.Untimed && isInLine(job) && !entry.admits(job) })
		if entry.Free() > 0 && tooLarge >= 0 && slices.ContainsFunc(entry.jobs, waits) {
			return []juju.Status{juju.Active("job %d does not fit the allocation of %s, whose jobs with no time limit wait until it is held, shortened or cancelled",
				entry.jobs[tooLarge].Number, entry.Account)}
		}
	}
	return nil
}

// hours words minutes of the balance's TRES, as "1.5 CPU-hours".
func (b Balance) hours(minutes int64) string {
	unit := "CPU-hours"
	if b.TRES == accounttree.GPU {
		unit = "GPU-hours"
	}
	return strconv.FormatFloat(math.Round(float64(minutes)/60*100)/100, 'f', -1, 64) + " " + unit
}
