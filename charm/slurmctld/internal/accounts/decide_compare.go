package accounts

import (
	"maps"
	"reflect"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// comparison is one check's comparison of the option with the database.
type comparison struct {
	Facts
	snapshot Snapshot
	// before is the database as it was read, and after as it is going to be. Nothing is deleted from after.
	before, after view
	// replaced is set if the last check read another database, or a later copy of this one.
	replaced bool
	// owned is the record's entries, with what a replaced database or an interrupted change has given Muster to do again.
	owned Entries

	members map[string][]string
	// spellings has each user whose name has capitals, under the name in lower case.
	spellings map[string]string
	// goals has parents before their children.
	goals  []*goal
	goalOf map[slurmdb.ID]*goal

	changes []Change
	entries Entries
	removed []Removal
	// isIncomplete is set if the database lacks a part of the tree that it can be given.
	isIncomplete bool
	// hasUnknownGroup is set while nothing is known of some group's members.
	hasUnknownGroup bool

	problems []juju.Status
	// waiting has a sentence for each record that is leaving and each change that is held back. Only plan shows notes.
	waiting, notes []string
	stranded       []uint32
	watched        map[uint32]slurm.JobState
	checkAgain     time.Time
}

func newComparison(f Facts, snapshot Snapshot) *comparison {
	identity, _ := f.Database.Get()
	record := f.Check.Record
	c := &comparison{
		Facts:    f,
		snapshot: snapshot,
		before:   view{Database: snapshot.Database, partitions: f.Partitions, budgets: budgetsOf(f.Check.Tree)},
		goalOf:   make(map[slurmdb.ID]*goal, len(record.Entries)),
		entries:  make(Entries, len(record.Entries)),
		watched:  map[uint32]slurm.JobState{},
	}
	c.replaced = record.Database != "" && record.Database != identity || c.hasLostEveryAccount()
	c.owned = c.ownedNow()
	return c
}

func (c *comparison) report(problem juju.Status) { c.problems = append(c.problems, problem) }

func (c *comparison) checkWithin(d time.Duration) {
	if at := c.Now.Add(d); c.checkAgain.IsZero() || at.Before(c.checkAgain) {
		c.checkAgain = at
	}
}

// watchState calls for a check once a job has another state, and watchRecord once Slurm has purged it.
func (c *comparison) watchState(job *slurm.JobAccount) { c.watched[job.Number] = job.State }

func (c *comparison) watchRecord(job *slurm.JobAccount) {
	if _, isWatched := c.watched[job.Number]; !isWatched {
		c.watched[job.Number] = ""
	}
}

// queuedJobs includes those that are held or wait for another job.
func (c *comparison) queuedJobs() (jobs []*slurm.JobAccount) {
	for i := range c.snapshot.Jobs {
		if job := &c.snapshot.Jobs[i]; job.State.Stage() == slurm.StageQueued {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (c *comparison) updateRecord(record *Record) {
	record.Events = c.events()
	record.Entries = c.entries
	record.Members = c.members
	record.Pending = c.changes
	record.Removed = c.standingRemovals()

	record.Database, _ = c.Database.Get()
	record.Refilling = record.Refilling || c.replaced && len(c.changes) > 0
	// slurmctld goes on with the old database's ids until it is reconfigured.
	if record.Refilling && len(c.changes) == 0 {
		record.Refilling = false
		record.Reloaded = strconv.FormatInt(c.Now.Unix(), 10)
	}
}

// equal saves a check that changes nothing from encoding a large record.
func (r Record) equal(other Record) bool {
	sameEntries := maps.EqualFunc(r.Entries, other.Entries, Entry.equal)
	return sameEntries && reflect.DeepEqual(r.rest(), other.rest())
}

// rest returns the record without its entries, and with nil for whatever is empty.
func (r Record) rest() Record {
	r.Entries = nil
	if len(r.Members) == 0 {
		r.Members = nil
	}
	r.Removed = append([]Removal(nil), r.Removed...)
	r.Pending = append([]Change(nil), r.Pending...)
	return r
}

func (e Entry) equal(other Entry) bool {
	sameKeys := maps.Equal(e.Keys, other.Keys) && maps.Equal(e.Allocated, other.Allocated) && maps.Equal(e.Former, other.Former)
	sameStanding := e.Settled == other.Settled && e.KeysOnly == other.KeysOnly && e.Leaving == other.Leaving && e.Awaits == other.Awaits
	sameDefault := e.WasDefault == other.WasDefault && e.Mirrors == other.Mirrors
	return sameKeys && sameStanding && sameDefault && e.Parent == other.Parent && e.Allocation == other.Allocation && e.Closed.Equal(other.Closed)
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
