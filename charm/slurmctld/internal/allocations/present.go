package allocations

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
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

// denyingQOS lists the QOS that have the flag DenyOnLimit.
func (f Facts) denyingQOS() (names []string) {
	for _, id := range f.Database.IDs(slurmdb.QOS) {
		if slices.Contains(strings.Split(f.Database.Records[id].Values[slurmdb.Flags], ","), "DenyOnLimit") {
			names = append(names, id.QOS)
		}
	}
	return names
}

// derivedTimeLimits warns of the one setting under which Slurm turns GrpTRESMins into a job's time limit.
func (f Facts) derivedTimeLimits(reading Reading) []juju.Status {
	if len(reading.WithoutDefaultTime) == 0 {
		return nil
	}
	return []juju.Status{juju.Active(
		"give %s a DefaultTime, or a job without --time in QOS %s, which has DenyOnLimit, gets its time limit from its allocation",
		words.Labelled("partition", reading.WithoutDefaultTime, 3), words.List(f.denyingQOS(), 3))}
}

// hours words minutes of the balance's TRES, as "1.5 CPU-hours".
func (b Balance) hours(minutes int64) string {
	unit := "CPU-hours"
	if b.TRES == accounttree.GPU {
		unit = "GPU-hours"
	}
	return strconv.FormatFloat(math.Round(float64(minutes)/60*100)/100, 'f', -1, 64) + " " + unit
}
