package allocations

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestStoredAllocations(t *testing.T) {
	began := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	read := began.AddDate(0, 0, 9)
	machinetest.CheckStored(t, Stored.File(state.Store{}), Record{
		Read:     read,
		Balances: []Balance{{Account: "physics", TRES: cpu, Budget: 6000, Spent: 100, Committed: 50, Queued: 70, Counted: 90, Began: began, Renews: began.AddDate(0, 1, 0)}},
		Past:     Past{Until: read, Read: read, Digest: "ab", Spent: map[string]slurm.TRESSeconds{"physics": {cpu: 6000}}},
		Waiting:  Waiting{Jobs: 2, Newest: 41}, BehindSince: read, PausedUntil: read, MendedBy: read, OpenSince: read, OpenFor: 42,
	})
}
