package membership

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// ledgerVersion is the version that [Plan] writes. [DecodeLedger] opens every earlier one:
//
//   - 1 was released in several shapes, each of which only added optional keys.
//   - 2 adds optional keys too, so 1 needs no migration. Its number keeps out the releases that would
//     misread a parked maintenance, or the silence of a node that is not leaving.
const ledgerVersion = 2

// ErrNewerLedger reports a ledger that a later release wrote. It must not be overwritten.
var ErrNewerLedger = errors.New("the ledger is from a newer release")

// Ledger remembers what Juju and Slurm forget. The zero value stands for one that is missing:
// [Plan] rebuilds it from slurm.conf and Slurm.
type Ledger struct{ data ledgerData }

type ledgerData struct {
	Version int `json:"version"`
	// LayoutID is the layout that was planned together with this ledger.
	LayoutID   string                     `json:"layout"`
	Nodes      map[string]*nodeRecord     `json:"nodes"`
	Partitions map[string]partitionRecord `json:"partitions"`
	// behind is set on a restored ledger whose later version was lost, so it may lack nodes that Muster has defined.
	behind bool
	// Parked keeps the reason of each node that an operator had drained before it left, in case it returns.
	Parked map[string]parkedReason `json:"parked,omitempty"`
	// ParkedStates does the same for the states that operators have given to partitions.
	ParkedStates map[string]parkedState `json:"parked-states,omitempty"`
	// Stranded is keyed by job number.
	Stranded map[uint32]retryRecord `json:"stranded,omitempty"`

	unknown unknownKeys
}

type nodeRecord struct {
	Unit       string     `json:"unit,omitempty"`
	Instance   string     `json:"instance,omitempty"`
	Partition  string     `json:"partition,omitempty"`
	Phase      Phase      `json:"phase"`
	Definition Definition `json:"definition"`
	// SiteOnly is as in [Member].
	SiteOnly bool `json:"site-only,omitempty"`
	// FormerStart is when slurmd started on the machine that was replaced. It is kept until the new machine's slurmd has registered.
	FormerStart *time.Time `json:"former-start,omitempty"`
	// Guessed is set on a record that was rebuilt from slurm.conf, until Slurm answers.
	Guessed bool `json:"guessed,omitempty"`
	// Attached is set while the node belongs to its partitions.
	Attached bool `json:"attached,omitempty"`
	// Next is a definition that waits until the node is empty. Applying is set while the layout has Next in place of Definition.
	Next     *Definition `json:"next,omitempty"`
	Applying bool        `json:"applying,omitempty"`
	// SilentSince is when the node was first seen not to respond. SlurmdTimeout counts from LastHeard, an estimate of its last answer.
	SilentSince time.Time `json:"silent-since,omitzero"`
	LastHeard   time.Time `json:"last-heard,omitzero"`
	// SilenceSeen is the minute of the last plan that saw the silence. It is kept only while jobs are at risk.
	SilenceSeen time.Time `json:"silence-seen,omitzero"`
	// Missing is set while a batch job that Slurm shows on the node has no process there.
	Missing *missingJobs `json:"missing,omitempty"`
	// Completing holds the jobs that have been completing ever since a leaving node became empty.
	Completing []uint32 `json:"completing,omitempty"`
	// Restore is the reason of an operator's drain that must be set again, since Slurm forgets it with the node.
	Restore string `json:"restore,omitempty"`
	// Stale is the reason that Slurm kept showing after the node was resumed.
	Stale *staleReason `json:"stale,omitempty"`
	// SlurmsReason is the text of a drain that Slurm has set itself, as for missing hardware.
	SlurmsReason string `json:"slurms-reason,omitempty"`
	// Doubted is set from the time that the unit reports anything but healthy, until the node is back in service.
	Doubted     bool   `json:"doubted,omitempty"`
	Maintenance bool   `json:"maintenance,omitempty"`
	Tag         string `json:"tag,omitempty"`

	unknown unknownKeys
}

type staleReason struct {
	Text string    `json:"text"`
	Set  time.Time `json:"set,omitzero"`
}

type parkedReason struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

type parkedState struct {
	State slurm.PartitionState `json:"state"`
	Since time.Time            `json:"since"`
}

type partitionRecord struct {
	Spec PartitionSpec `json:"spec"`
	// Order is lower for older partitions.
	Order   int  `json:"order"`
	Closing bool `json:"closing,omitempty"`
	// Written is the state in the layout. Override is one that an operator set with scontrol.
	Written  slurm.PartitionState `json:"written"`
	Override slurm.PartitionState `json:"override,omitempty"`
	// Superseded holds earlier states that Slurm may still show without anyone having asked for them.
	Superseded []slurm.PartitionState `json:"superseded,omitempty"`
	// ShownSince is the start of the slurmctld that has shown Written, while some states are superseded.
	ShownSince time.Time `json:"shown-since,omitzero"`
	// Watched holds the jobs and arrays that may have been submitted to a closing partition, though
	// Slurm shows them in another. Sealed is set once the partition refuses jobs, so the list cannot grow.
	Watched []uint32 `json:"watched,omitempty"`
	Sealed  bool     `json:"sealed,omitempty"`
	// Earlier holds the jobs that were running before the partition existed, and so cannot name it.
	Earlier []uint32 `json:"earlier,omitempty"`

	unknown unknownKeys
}

type retryRecord struct {
	// Capacity is a digest of the nodes that the last attempt had to choose from.
	Capacity string `json:"capacity"`
	Attempts int    `json:"attempts"`
	Restated bool   `json:"restated,omitempty"`
	// Restarts is the job's own count at that attempt.
	Restarts int `json:"restarts,omitempty"`
}

// DecodeLedger reads what [Ledger.Encode] wrote. Any error but [ErrNewerLedger] means that the
// data is corrupt, and the zero Ledger should stand in.
func DecodeLedger(encoded []byte) (Ledger, error) {
	var data ledgerData
	err := json.Unmarshal(encoded, &data)
	if err != nil {
		data.Version = versionOf(encoded)
	}
	switch {
	case data.Version > ledgerVersion:
		return Ledger{}, fmt.Errorf("%w: it has version %d and this one reads %d", ErrNewerLedger, data.Version, ledgerVersion)
	case err != nil:
		return Ledger{}, fmt.Errorf("cannot read the ledger: %w", err)
	case !data.complete():
		return Ledger{}, errors.New("cannot read the ledger: its version, nodes or partitions are missing")
	}
	return Ledger{data}, nil
}

// versionOf reads only the version, since a later release's ledger may have any shape. It returns 0 if there is none.
func versionOf(encoded []byte) int {
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(encoded, &head); err != nil {
		return 0
	}
	return head.Version
}

func (l *ledgerData) complete() bool {
	for _, record := range l.Nodes {
		if record == nil {
			return false
		}
	}
	return l.Version >= 1 && l.Nodes != nil && l.Partitions != nil
}

// Encode returns the ledger as versioned JSON. Equal ledgers give equal bytes.
func (l Ledger) Encode() ([]byte, error) {
	encoded, err := l.data.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("cannot encode the ledger: %w", err)
	}
	return append(encoded, '\n'), nil
}

// Missing reports whether this is the zero Ledger.
func (l Ledger) Missing() bool { return l.data.Version == 0 }

// Shrinking reports whether a node or a partition is on its way out.
func (l Ledger) Shrinking() bool {
	for _, record := range l.data.Nodes {
		if record.Phase.Leaving() {
			return true
		}
	}
	for _, record := range l.data.Partitions {
		if record.Closing {
			return true
		}
	}
	return false
}

// Units gives the unit of each node that has or had one.
func (l Ledger) Units() map[string]string {
	units := make(map[string]string, len(l.data.Nodes))
	for name, record := range l.data.Nodes {
		units[name] = record.Unit
	}
	return units
}

// SetMaintenance starts or ends a node's maintenance, during which it is drained, and leaves a tag
// on it for whoever does the work. It reports whether the ledger has the node.
func (l *Ledger) SetMaintenance(name string, on bool, tag string) bool {
	record, known := l.data.Nodes[name]
	if !known || record.Phase == PhaseForeign {
		return false
	}
	record.Maintenance = on
	record.Tag = tag
	return true
}

// Moved notes that every job of a [slurm.Job.Family] has been given these partitions and no others.
// Otherwise a job that starts before the next plan would still count as naming a closing partition.
func (l *Ledger) Moved(family uint32, partitions []string) {
	l.data.Partitions = maps.Clone(l.data.Partitions)
	for name, record := range l.data.Partitions {
		if at, watched := slices.BinarySearch(record.Watched, family); watched && !slices.Contains(partitions, name) {
			record.Watched = slices.Delete(slices.Clone(record.Watched), at, at+1)
			l.data.Partitions[name] = record
		}
	}
}

// Done notes that Slurm has answered a step, and reports whether that changed the ledger.
// Most steps show in Slurm itself; the retry of a job does not.
func (l *Ledger) Done(step Step) bool {
	if step.Action != RetryJob && step.Action != RestateJob {
		return false
	}
	l.data.Stranded = maps.Clone(l.data.Stranded)
	if l.data.Stranded == nil {
		l.data.Stranded = map[uint32]retryRecord{}
	}
	l.data.Stranded[step.Job.Number] = step.retry
	return true
}
