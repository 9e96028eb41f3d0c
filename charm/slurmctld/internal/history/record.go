// Package history records what has happened to the cluster, and why.
//
// Each event is a difference between a stored snapshot and a later pass. So a pass that is killed, or
// cannot write, leaves its events to the next pass.
package history

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

// Record is the snapshot, and the events that led to it last.
type Record struct {
	// Latest is saved in the same write as the snapshot, and goes to the log just before it is replaced.
	Latest   Batch    `json:"latest"`
	Snapshot Snapshot `json:"seen"`
}

var recordFile = state.Record[Record]{Name: "muster-history.json", Version: 1}

// Batch is the events of one pass. Number tells it from a copy that a killed pass has left in the log.
type Batch struct {
	Version int            `json:"version"`
	Number  int            `json:"number"`
	Events  []report.Event `json:"events"`
}

const batchVersion = 1

// Snapshot is the cluster as the events so far describe it.
type Snapshot struct {
	// Restored is set from a restore until its event has been recorded.
	Restored bool      `json:"restored,omitempty"`
	Model    string    `json:"model,omitempty"`
	Primary  string    `json:"primary"`
	Started  time.Time `json:"started"`
	// Layout and Settings identify what slurmctld had loaded, and Options has a digest of each part of the settings.
	Layout   string            `json:"layout"`
	Settings string            `json:"settings"`
	Options  map[string]string `json:"options"`
	Refused  []string          `json:"refused,omitempty"`
	// AuthKey is the id of the signing key, and TokenKey a digest of the JWT key.
	AuthKey  string `json:"auth-key"`
	TokenKey string `json:"token-key,omitempty"`
	// Nodes is a hostlist of Slurm's nodes. Out has those that are out of service.
	Nodes string            `json:"nodes"`
	Out   map[string]Outage `json:"out,omitempty"`
	// Leaving and Closing say since when a node or a partition has been on its way out.
	Leaving    map[string]time.Time `json:"leaving,omitempty"`
	Closing    map[string]time.Time `json:"closing,omitempty"`
	Partitions map[string]string    `json:"partitions,omitempty"`
	// Requeued has each job that has been requeued, by its number.
	Requeued map[uint32]Requeued `json:"requeued,omitempty"`
	// Exposed gives, for each job on a node that is out of service, that node.
	Exposed map[uint32]string `json:"exposed,omitempty"`
	// Evicted says when the evict action asked for each job's requeue.
	Evicted map[uint32]time.Time `json:"evicted,omitempty"`
	// Purged has the jobs that the log showed as purged when slurmctld last started, in order.
	Purged []uint32   `json:"purged,omitempty"`
	Search LostSearch `json:"records,omitzero"`
	// LastAccountChange is the number of the last change to the accounting database that has an event.
	LastAccountChange int64 `json:"last-account-change,omitempty"`
	// KeysSpread is set during a rotation.
	KeysSpread KeysSpread `json:"keys-spread,omitzero"`
}

// KeysSpread says since when every unit has had some keys.
type KeysSpread struct {
	Keys  string    `json:"keys"`
	Since time.Time `json:"since"`
}

// LostSearch is the search of accounting for the records of lost jobs. It is the zero value if none is under way.
type LostSearch struct {
	// LostBefore is when the loss was noticed, and Due is when to look next.
	LostBefore time.Time `json:"lost-before"`
	Due        time.Time `json:"due"`
	// Named has the jobs that an event names already, in order.
	Named []uint32 `json:"told,omitempty"`
}

// Outage is why a node is out of service.
type Outage struct {
	Kind   report.EventKind `json:"kind"`
	By     membership.Actor `json:"by"`
	Reason string           `json:"reason"`
}

// Requeued is how often a job has been requeued, and the last line of slurmctld's log that said why.
type Requeued struct {
	Times  int    `json:"times"`
	Logged string `json:"logged,omitempty"`
}

// unprovenLine stands for the message of a line of the log that a user may have written.
const unprovenLine = "unproven"

// Equal compares the snapshots as they would be saved, so an empty map equals a missing one.
func (s Snapshot) Equal(other Snapshot) bool {
	return bytes.Equal(s.saved(), other.saved())
}

func (s Snapshot) saved() []byte {
	if len(s.Options) == 0 {
		s.Options = nil
	}
	s.Started = s.Started.UTC()
	text, _ := json.Marshal(s)
	return text
}

// Drains gives the reason for each node that one party has taken out of service.
func (s Snapshot) Drains(by membership.Actor) map[string]string {
	drains := map[string]string{}
	for name, outage := range s.Out {
		if outage.By == by {
			drains[name] = outage.Reason
		}
	}
	return drains
}
