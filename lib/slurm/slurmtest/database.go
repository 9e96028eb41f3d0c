package slurmtest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Database is what slurmdbd serves. slurmctld works from a copy, which it takes when it starts, and to which each
// change is pushed.
type Database struct {
	cluster *Cluster
	tables  tables
	// numbered holds each association and QOS that there has been, since one that is added again has its old id.
	numbered []slurmdb.ID
	// deleted holds the accounts that have gone. Their usage still counts for the accounts above them.
	deleted []*row
	runs    []run
	watcher Watcher
	// reachable reports whether slurmctld can talk to slurmdbd. Nil means that it can.
	reachable func() bool
}

// Database returns the cluster's database. slurmctld uses it only if slurm.conf has AccountingStorageType.
func (c *Cluster) Database() *Database { return c.database }

// ReachedIf has f decide whether slurmctld can talk to slurmdbd. f may read the cluster.
func (d *Database) ReachedIf(f func() bool) { d.reachable = f }

func (d *Database) isReached() bool {
	reached := true
	if d.reachable != nil {
		d.cluster.standStill(func() { reached = d.reachable() })
	}
	return reached
}

// standStill calls a test's function, whose queries then do not move the cluster on.
func (c *Cluster) standStill(f func()) {
	outer := c.emitting
	c.emitting = true
	f()
	c.emitting = outer
}

// Records holds each record with the values that it sets itself.
type Records = map[slurmdb.ID]slurmdb.Record

// Watcher is told what happens to the database. Either function may be nil, and may read the cluster.
type Watcher struct {
	// Changed is called for each command that changes something, before slurmctld hears of it.
	Changed func(before, after Records)
	// Loaded is called once other content has taken the place of the old.
	Loaded func()
}

// Watch takes the place of any earlier watcher.
func (d *Database) Watch(watcher Watcher) { d.watcher = watcher }

// Records returns each record with the values that it sets itself. The caller must not change the values.
func (d *Database) Records() Records { return d.tables.records() }

func (t tables) records() Records {
	records := make(Records, len(t))
	for id, r := range t {
		records[id] = slurmdb.Record{Parent: r.Parent, Values: r.Values}
	}
	return records
}

// AllowedQOS returns the QOS that an account or an association may use, with those that it inherits.
func (d *Database) AllowedQOS(id slurmdb.ID) []string { return d.tables.allowedQOS(d.tables[id]) }

type dump struct {
	Rows, Deleted []*row
	Numbered      []slurmdb.ID
	Runs          []run
}

// Dump returns all that the database holds, as one line.
func (d *Database) Dump() []byte {
	rows := d.tables.rows(slurmdb.QOS, slurmdb.Account, slurmdb.Association, slurmdb.User, slurmdb.Coordinator)
	data, _ := json.Marshal(dump{Rows: rows, Deleted: d.deleted, Numbered: d.numbered, Runs: d.runs}) // Strings, numbers and times do not fail.
	return data
}

// Load replaces the content with a dump, or with that of a new database if the dump is empty. slurmctld is not told.
func (d *Database) Load(data []byte) error {
	var content dump
	if len(data) > 0 {
		if err := json.Unmarshal(data, &content); err != nil {
			return err
		}
	}
	d.tables = newTables()
	if len(content.Rows) > 0 {
		clear(d.tables)
	}
	for _, r := range content.Rows {
		d.tables.put(r)
	}
	d.numbered = content.Numbered
	d.deleted = content.Deleted
	d.runs = content.Runs
	if d.watcher.Loaded != nil {
		d.watcher.Loaded()
	}
	return nil
}

// numberFor gives a new association or QOS its id. The first two are Slurm's own.
func (d *Database) numberFor(id slurmdb.ID) int {
	const first = 3
	if at := slices.Index(d.numbered, id); at >= 0 {
		return first + at
	}
	d.numbered = append(d.numbered, id)
	return first + len(d.numbered) - 1
}

// commit makes the tables those of the database, and pushes what has changed to slurmctld.
func (d *Database) commit(changed tables) {
	before := d.tables
	d.tables = changed
	d.deleted = slices.DeleteFunc(slices.Concat(d.deleted, before.rows(slurmdb.Account)), func(r *row) bool { return changed[r.ID] != nil })
	c := d.cluster
	if d.watcher.Changed != nil {
		c.standStill(func() { d.watcher.Changed(before.records(), changed.records()) })
	}
	if c.up() && c.config.accounting {
		c.push(before, changed)
	}
}

// push makes one change in slurmctld's copy, which may differ from the tables if those have been replaced.
func (c *Cluster) push(before, changed tables) {
	cache := maps.Clone(c.cache)
	for id, r := range before {
		if changed[id] == nil {
			delete(cache, id)
			c.bequeath(r, changed)
		}
	}
	for id, r := range changed {
		// slurmctld ignores a change to a record that it lacks.
		if before[id] == nil || before[id] != r && cache[id] != nil {
			cache[id] = r
		}
	}
	c.cache = cache
}

// refreshCache is how slurmctld reads the database: when it starts, or else as soon as slurmdbd answers.
func (c *Cluster) refreshCache() {
	if c.cacheIsDue && c.config.accounting && c.database.isReached() {
		c.cache = c.database.tables
		c.cacheIsDue = false
	}
}
