package allocations

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// Record is what the last check found. The database says what is spent, so no budget is lost with the record.
type Record struct {
	// Read is when the Balances were read.
	Read     time.Time `json:"read,omitzero"`
	Balances []Balance `json:"balances,omitempty"`
	Waiting  Waiting   `json:"waiting,omitzero"`
	// BehindSince is when checks began to find records on their way to the database.
	BehindSince time.Time `json:"behind-since,omitzero"`
	// MendedBy is when slurmdbd will have mended its sums after the last outage.
	MendedBy time.Time `json:"mended-by,omitzero"`
	// OpenSince is when a limit was last opened for another job. OpenFor is the newest such job.
	OpenSince time.Time `json:"open-since,omitzero"`
	OpenFor   uint32    `json:"open-for,omitempty"`
}

// Waiting sums up the jobs that GrpTRESMins holds back.
type Waiting struct {
	Jobs   int    `json:"jobs"`
	Newest uint32 `json:"newest"`
}

// Stored is where the record lies.
var Stored = state.Record[Record]{Name: "muster-allocations.json", Version: 1}
