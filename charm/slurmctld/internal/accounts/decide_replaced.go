package accounts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// removalsKept is more than a site removes between two backups, and takes about 2 MB.
const removalsKept = 20_000

// hasLostEveryAccount is the only sign of a new database before Slurm 24.11, which gives a cluster no id.
func (c *comparison) hasLostEveryAccount() bool {
	lost := false
	for id, entry := range c.Check.Record.Entries {
		if id.Entity != slurmdb.Account || id.IsBuiltIn() || !entry.Settled {
			continue
		}
		if c.before.Has(id) {
			return false
		}
		lost = true
	}
	return lost
}

func (c *comparison) isRefilling() bool { return c.replaced || c.Check.Record.Refilling }

// ownedNow adds to the record's entries each removal that a replaced database has undone, and each DefaultQOS that an
// interrupted change has left cleared.
func (c *comparison) ownedNow() Entries {
	record := c.Check.Record
	owned := make(Entries, len(record.Entries))
	maps.Copy(owned, record.Entries)
	returnTo := func(id slurmdb.ID, key slurmdb.Key, value string) {
		entry, isOwned := owned[id]
		entry.KeysOnly = entry.KeysOnly || !isOwned
		entry.Former = overlay(slurmdb.Values{key: value}, entry.Former)
		owned[id] = entry
	}
	for _, removal := range record.Removed {
		switch {
		case !c.replaced || c.Check.Tree.IsEmpty() || !removal.isUndoneIn(c.before.Database):
		case removal.Key == "":
			owned[removal.ID] = Entry{Leaving: true, Parent: c.before.Records[removal.ID].Parent}
		default:
			returnTo(removal.ID, removal.Key, removal.Value)
		}
	}
	for _, change := range record.Pending {
		values := c.before.Records[change.ID].Values
		if change.KeepsDefault != "" && values[slurmdb.QOSLevel] == "" && values[slurmdb.DefaultQOS] == "" {
			returnTo(change.ID, slurmdb.DefaultQOS, change.KeepsDefault)
		}
	}
	return owned
}

func (r Removal) isUndoneIn(db slurmdb.Database) bool {
	record, found := db.Records[r.ID]
	return found && (r.Key == "" || slurmdb.Differences(r.ID, slurmdb.Values{r.Key: r.Value}, record.Values) != nil)
}

// noteKeysGivenUp remembers each key that a record's entry has had, and that its new entry lacks.
func (c *comparison) noteKeysGivenUp(g *goal, entry Entry, lasting slurmdb.Values) {
	for _, owned := range []slurmdb.Values{g.was.Keys, g.was.Allocated, g.was.Former} {
		for key := range owned {
			if !entry.owns(key) {
				c.removed = append(c.removed, Removal{ID: g.id, Key: key, Value: lasting[key]})
			}
		}
	}
}

func (e Entry) owns(key slurmdb.Key) bool {
	_, isGiven := e.Keys[key]
	_, isAllocated := e.Allocated[key]
	_, isReplaced := e.Former[key]
	return isGiven || isAllocated || isReplaced
}

// standingRemovals returns the earlier removals and those of this check, without each that Muster or an operator has taken back.
func (c *comparison) standingRemovals() (standing []Removal) {
	slices.SortStableFunc(c.removed, func(a, b Removal) int { return cmp.Or(a.ID.Compare(b.ID), cmp.Compare(a.Key, b.Key)) })
	for _, removal := range slices.Concat(c.Check.Record.Removed, slices.Compact(c.removed)) {
		entry, isOwned := c.entries[removal.ID]
		switch {
		case removal.Key == "" && isOwned && !entry.KeysOnly, entry.owns(removal.Key):
			continue
		case !removal.isUndoneIn(c.before.Database):
			removal.Undone = time.Time{}
		case removal.Undone.IsZero():
			// This may be a restore of which slurmdbd's unit has yet to tell.
			removal.Undone = c.Now
		case c.Now.Sub(removal.Undone) >= checkInterval:
			continue
		}
		standing = append(standing, removal)
	}
	return standing[max(0, len(standing)-removalsKept):]
}
