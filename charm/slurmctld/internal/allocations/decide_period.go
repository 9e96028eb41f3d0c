package allocations

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
)

var monthsOf = map[accounttree.Renewal]int{accounttree.Monthly: 1, accounttree.Quarterly: 3, accounttree.Yearly: 12}

// firstYear is before Slurm's first record anywhere.
const firstYear = 2002

// period returns the calendar period that now lies in, in now's time zone. renews is zero if the period has no end.
func period(renew accounttree.Renewal, now time.Time) (began, renews time.Time) {
	months, isRenewed := monthsOf[renew]
	if !isRenewed {
		return startOfMonth(firstYear, 0, now.Location()), time.Time{}
	}
	first := (int(now.Month()) - 1) / months * months
	return startOfMonth(now.Year(), first, now.Location()), startOfMonth(now.Year(), first+months, now.Location())
}

// startOfMonth counts months from 0, and on into the next year.
func startOfMonth(year, month int, zone *time.Location) time.Time {
	start := time.Date(year, time.January+time.Month(month), 1, 0, 0, 0, 0, zone)
	// Where summer time skips that midnight, Go may give the hour before it.
	if start.Day() != 1 {
		return start.Add(time.Hour)
	}
	return start
}
