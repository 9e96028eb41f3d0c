package allocations

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
	return startOfDay(time.Date(year, time.January+time.Month(month), 1, 12, 0, 0, 0, zone))
}

func startOfDay(t time.Time) time.Time {
	start := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
	// Where summer time skips that midnight, Go may give the hour before it.
	if start.Day() != t.Day() {
		return start.Add(time.Hour)
	}
	return start
}

// pastLifetime bounds how long a change to the records of earlier days, such as a restore, goes unseen.
const pastLifetime = time.Hour

// past returns the recorded past if it still holds, and otherwise a new one whose Spent has yet to be read.
func (f Facts) past(parents map[string]string) (_ Past, isCurrent bool) {
	digest := sha256.New()
	// Maps are printed in the order of their keys.
	fmt.Fprintln(digest, parents)
	for _, account := range f.Tree.Accounts {
		if account.Allocation != nil {
			fmt.Fprintln(digest, account.Name, account.Allocation.Renew)
		}
	}
	fresh := Past{Until: startOfDay(f.Now).UTC(), Read: f.Now.UTC(), Digest: hex.EncodeToString(digest.Sum(nil))}
	kept := f.Record.Past
	mended := f.mendedBy()
	isMendedSince := kept.Read.Before(mended) && !f.Now.Before(mended)
	if kept.Until.Equal(fresh.Until) && kept.Digest == fresh.Digest && f.Now.Sub(kept.Read) < pastLifetime && !isMendedSince {
		return kept, true
	}
	return fresh, false
}
