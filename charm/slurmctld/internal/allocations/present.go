package allocations

import (
	"fmt"
	"math"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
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

// hours words minutes of the balance's TRES, as "1.5 CPU-hours".
func (b Balance) hours(minutes int64) string {
	unit := "CPU-hours"
	if b.TRES == accounttree.GPU {
		unit = "GPU-hours"
	}
	return strconv.FormatFloat(math.Round(float64(minutes)/60*100)/100, 'f', -1, 64) + " " + unit
}
