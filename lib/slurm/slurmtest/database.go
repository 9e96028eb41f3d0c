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
	runs     []run
	// reachable reports whether slurmctld can talk to slurmdbd. Nil means that it can.
	reachable func() bool
}

// Database returns the cluster's database. slurmctld uses it only if slurm.conf has AccountingStorageType.
func (c *Cluster) Database() *Database { return c.database }

// ReachedIf has f decide whether slurmctld can talk to slurmdbd. f may read the cluster.
func (d *Database) ReachedIf(f func() bool) { d.reachable = f }

func (d *Database) isReached() bool {
	if d.reachable == nil {
		return true
	}
	c := d.cluster
	outer := c.emitting
	c.emitting = true
	reached := d.reachable()
	c.emitting = outer
	return reached
}

// Records returns each record with the values that it sets itself. The caller must not change the values.
func (d *Database) Records() map[slurmdb.ID]slurmdb.Record {
	records := make(map[slurmdb.ID]slurmdb.Record, len(d.tables))
	for id, r := range d.tables {
		records[id] = slurmdb.Record{Parent: r.Parent, Values: r.Values}
	}
	return records
}

// AllowedQOS returns the QOS that an account or an association may use, with those that it inherits.
func (d *Database) AllowedQOS(id slurmdb.ID) []string { return d.tables.allowedQOS(d.tables[id]) }

type dump struct {
	Rows     []*row
	Numbered []slurmdb.ID
	Runs     []run
}

// Dump returns all that the database holds, as one line.
func (d *Database) Dump() []byte {
	rows := d.tables.rows(slurmdb.QOS, slurmdb.Account, slurmdb.Association, slurmdb.User, slurmdb.Coordinator)
	data, _ := json.Marshal(dump{Rows: rows, Numbered: d.numbered, Runs: d.runs}) // Strings, numbers and times do not fail.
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
	d.runs = content.Runs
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
	c := d.cluster
	if !c.up() || !c.config.accounting {
		return
	}
	cache := maps.Clone(c.cache)
	for id, r := range before {
		if changed[id] == nil {
			delete(cache, id)
			delete(c.used, r.Number)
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
