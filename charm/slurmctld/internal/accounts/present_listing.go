package accounts

import (
	"maps"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Listing is the database as an operator should see it.
type Listing struct {
	InForce
	// Database has none of the keys that Muster keeps for an allocation, a closing or a loan.
	Database slurmdb.Database
	Leaving  map[slurmdb.ID]bool
}

// List takes Muster's own keys out of a database, and puts back the values that they have replaced.
func (r Record) List(option string, db slurmdb.Database) Listing {
	listing := Listing{InForce: r.inForce(option), Database: db, Leaving: map[slurmdb.ID]bool{}}
	listing.Database.Records = maps.Clone(db.Records)
	for id, entry := range r.Entries {
		record, exists := db.Records[id]
		if !exists {
			continue
		}
		listing.Leaving[id] = entry.Leaving
		values := slurmdb.Values{}
		maps.Copy(values, record.Values)
		maps.Copy(values, entry.Former)
		maps.DeleteFunc(values, func(key slurmdb.Key, value string) bool {
			_, isAllocated := entry.Allocated[key]
			return isAllocated || value == ""
		})
		record.Values = values
		listing.Database.Records[id] = record
	}
	return listing
}
