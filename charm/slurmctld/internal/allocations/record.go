package allocations

import (
	"reflect"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Record is what the last check found. The database says what is spent, so no budget is lost with the record.
type Record struct {
	// Read is when the Balances were read.
	Read     time.Time `json:"read,omitzero"`
	Balances []Balance `json:"balances,omitempty"`
	Past     Past      `json:"past,omitzero"`
	Waiting  Waiting   `json:"waiting,omitzero"`
	// BehindSince is when checks began to find records on their way to the database.
	BehindSince time.Time `json:"behind-since,omitzero"`
	// PausedUntil is when the usage is read again, after a reading that took too long.
	PausedUntil time.Time `json:"paused-until,omitzero"`
	// MendedBy is when slurmdbd will have mended its sums after the last outage.
	MendedBy time.Time `json:"mended-by,omitzero"`
	// OpenSince is when a limit was last opened for another job. OpenFor is the newest such job.
	OpenSince time.Time `json:"open-since,omitzero"`
	OpenFor   uint32    `json:"open-for,omitempty"`
}

// Past is what each allocation had spent by the start of a day. It is kept, since a year's sums take seconds to read.
type Past struct {
	Until time.Time `json:"until"`
	Read  time.Time `json:"read"`
	// Digest identifies the tree of accounts and the kinds of period for which Spent was read.
	Digest string                       `json:"digest"`
	Spent  map[string]slurm.TRESSeconds `json:"spent,omitempty"`
}

// Waiting sums up the jobs that GrpTRESMins holds back.
type Waiting struct {
	Jobs   int    `json:"jobs"`
	Newest uint32 `json:"newest"`
}

// Stored is the record in the cluster's state. It is rewritten only if more than time has passed.
var Stored = state.Record[Record]{Name: "muster-allocations.json", Version: 1}

// latestFile has the record of this machine's last check.
var latestFile = stored.File[Record]{Path: paths.BootDir + "/allocations.json", Version: 1}

// Load returns the newest record, or the zero value if none can be read.
func Load(h host.Host, store state.Store) Record {
	lasting, _ := Stored.Load(store)
	latest, _ := latestFile.Load(h)
	if latest.Read.After(lasting.Read) && latest.isLike(lasting) {
		return latest
	}
	return lasting
}

// isLike reports whether two records differ only in what time alone changes.
func (r Record) isLike(other Record) bool { return reflect.DeepEqual(r.timeless(), other.timeless()) }

func (r Record) timeless() Record {
	r.Read = time.Time{}
	r.Past.Read = time.Time{}
	r.Balances = slices.Clone(r.Balances)
	for i := range r.Balances {
		r.Balances[i].Counted = 0
	}
	return r
}
