package pass

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

// History is what the events so far add up to. Each event is a difference between it and a later world,
// so a pass that is killed or cannot write leaves its events to the next.
type History struct {
	// Latest is saved in the same write as the rest, and goes to the log just before it is replaced.
	Latest Batch `json:"latest"`
	Seen   Seen  `json:"seen"`
}

// Batch is the events of one pass. Number tells it from a copy that a killed pass has left in the log.
type Batch struct {
	Version int            `json:"version"`
	Number  int            `json:"number"`
	Events  []report.Event `json:"events"`
}

// HistoryVersion is the version of [Batch].
const HistoryVersion = 1

// Seen is the cluster as the history has told it.
type Seen struct {
	// Restored is set from a restore until that has been told.
	Restored bool      `json:"restored,omitempty"`
	Model    string    `json:"model,omitempty"`
	Primary  string    `json:"primary"`
	Started  time.Time `json:"started"`
	// Layout and Settings are what slurmctld had loaded, and Options has a digest of each part of the settings.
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
	// Requeued has the jobs that have been, by number. Exposed gives a node that is out of service for each job on one.
	Requeued map[uint32]Requeued `json:"requeued,omitempty"`
	Exposed  map[uint32]string   `json:"exposed,omitempty"`
	// Evicted says when the evict action asked for each job's requeue.
	Evicted map[uint32]time.Time `json:"evicted,omitempty"`
	// Purged has the jobs that the log showed as purged when slurmctld last started, in order.
	Purged  []uint32 `json:"purged,omitempty"`
	Records Records  `json:"records,omitzero"`
	// KeysSpread is set during a rotation.
	KeysSpread KeysSpread `json:"keys-spread,omitzero"`
}

// KeysSpread says since when every unit has had the keys of some state.
type KeysSpread struct {
	Keys  string    `json:"keys"`
	Since time.Time `json:"since"`
}

// Records is the search of accounting for the records of lost jobs. It is the zero value if none is under way.
type Records struct {
	// LostBefore is when the loss was noticed, and Due is when to look next.
	LostBefore time.Time `json:"lost-before"`
	Due        time.Time `json:"due"`
	// Told has the jobs that the history has named already, in order.
	Told []uint32 `json:"told,omitempty"`
}

// UnprovenLine stands for the message of a line of the log that a user may have written.
const UnprovenLine = "unproven"

// Equal takes an empty map for a missing one, as saving does.
func (s Seen) Equal(o Seen) bool {
	return s.Restored == o.Restored && s.Primary == o.Primary && s.Started.Equal(o.Started) && s.Layout == o.Layout && s.Settings == o.Settings &&
		maps.Equal(s.Options, o.Options) && slices.Equal(s.Refused, o.Refused) && s.AuthKey == o.AuthKey && s.TokenKey == o.TokenKey &&
		s.Nodes == o.Nodes && maps.Equal(s.Out, o.Out) && maps.Equal(s.Partitions, o.Partitions) &&
		maps.EqualFunc(s.Leaving, o.Leaving, time.Time.Equal) && maps.EqualFunc(s.Closing, o.Closing, time.Time.Equal) &&
		maps.Equal(s.Requeued, o.Requeued) && maps.Equal(s.Exposed, o.Exposed) && maps.EqualFunc(s.Evicted, o.Evicted, time.Time.Equal) &&
		s.Model == o.Model && slices.Equal(s.Purged, o.Purged) && s.KeysSpread.Keys == o.KeysSpread.Keys && s.KeysSpread.Since.Equal(o.KeysSpread.Since) &&
		s.Records.LostBefore.Equal(o.Records.LostBefore) && s.Records.Due.Equal(o.Records.Due) && slices.Equal(s.Records.Told, o.Records.Told)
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

// Record replaces the history with Next, provided that it is still Was. Its failure does not end the pass.
type Record struct {
	Why
	Was, Next History
}
