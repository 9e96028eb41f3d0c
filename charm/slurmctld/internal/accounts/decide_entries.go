package accounts

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// keepEntry records what Muster owns from now on. It forgets a key or a record only once the database is seen without it.
func (c *comparison) keepEntry(g *goal, lasting slurmdb.Values, settled bool) {
	record, found := c.before.Records[g.id]
	unfinished := slurmdb.Differences(g.id, lasting, record.Values)
	stillOwned := func(owned, wanted slurmdb.Values) slurmdb.Values {
		for key := range owned {
			_, isWanted := wanted[key]
			if _, differs := unfinished[key]; differs && !isWanted {
				wanted = overlay(wanted, slurmdb.Values{key: ""})
			}
		}
		return wanted
	}
	entry := Entry{
		Parent:     g.parent,
		Keys:       stillOwned(g.was.Keys, g.keys.Values()),
		Allocated:  stillOwned(g.was.Allocated, g.allocated),
		Allocation: g.allocation,
		Former:     c.formerValues(g, lasting, unfinished),
		Settled:    settled,
		KeysOnly:   g.standing == keysOnly || g.standing == kept && g.was.KeysOnly,
		Awaits:     g.awaits,
		Leaving:    g.standing == leaving,
		WasDefault: g.wasDefault,
		Mirrors:    g.mirrors,
	}
	if g.standing == leaving || g.standing == kept {
		entry.Keys = g.was.Keys
	}
	if g.standing == leaving {
		entry.Closed = c.closedSince(g)
	}
	if g.standing == leaving && !g.isClosed {
		entry.Allocated = g.was.Allocated
	}
	if g.standing == leaving && !found && !g.exists {
		c.removed = append(c.removed, Removal{ID: g.id})
		return
	}
	c.noteKeysGivenUp(g, entry, lasting)
	if g.standing != keysOnly || len(entry.Keys)+len(entry.Allocated)+len(entry.Former) > 0 {
		c.entries[g.id] = entry
	}
}

// formerValues gives the value to return to for each key that is temporary, or has been and is not back yet.
func (c *comparison) formerValues(g *goal, lasting, unfinished slurmdb.Values) (former slurmdb.Values) {
	for key := range g.was.Former {
		if value, differs := unfinished[key]; differs && g.exists {
			former = overlay(former, slurmdb.Values{key: value})
		}
	}
	for key := range g.temporary {
		value, isKnown := lasting[key]
		// If it is closed already, Muster has closed it and lost the record of that.
		isLostClosing := c.isClosed(g.id) && slices.Contains(closingKeys(g.id), key)
		if !isKnown && !isLostClosing {
			value = c.before.Records[g.id].Values[key]
		}
		former = overlay(former, slurmdb.Values{key: value})
	}
	return former
}

func (c *comparison) closedSince(g *goal) time.Time {
	switch {
	case len(g.temporary) == 0 || !c.isClosed(g.id):
		return time.Time{}
	case g.was.Closed.IsZero() || g.was.Closed.After(c.Now):
		return c.Now.UTC()
	}
	return g.was.Closed
}
