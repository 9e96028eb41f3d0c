// Package removal decides the passes of a controller that Juju is removing. The unit keeps its machine until
// another unit has the state or the queue is empty, and then until the machine's own jobs and sessions have ended.
package removal

import (
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Record is the progress of a removal. It is on disk, since Juju commits nothing of a hook that waits.
type Record struct {
	// Instance tells this unit from an earlier unit on the machine.
	Instance string    `json:"instance"`
	Began    time.Time `json:"began"`
	// Alone is set once the unit has seen that the nodes were not removed together with it.
	Alone bool `json:"alone,omitempty"`
	// Closed gives the earlier state of each partition that the unit has closed.
	Closed map[string]slurm.PartitionState `json:"closed,omitempty"`
	// DownSince is when slurmctld was found down for no reason, or was last started because of that.
	DownSince time.Time `json:"down-since,omitzero"`
	// Cleared is set once the unit has found that it may stop slurmctld. Later hooks cannot ask slurmctld again.
	Cleared bool `json:"cleared,omitempty"`
	// QueueWasEmpty is set if the stop was allowed because the queue was empty. Jobs can still arrive until slurmctld stops.
	QueueWasEmpty bool `json:"queue-was-empty,omitempty"`
	// Last is set if the cluster has ended with this unit.
	Last bool `json:"last,omitempty"`
	// SuccessorWaits is set if no other unit can be promoted until Juju has removed this one.
	SuccessorWaits bool `json:"heir-waits,omitempty"`
	// Primary is the unit that has the state, if the state is not shared.
	Primary string `json:"primary,omitempty"`
	// Servers holds the address:port of each controller.
	Servers []string `json:"servers,omitempty"`
}

// The record is kept twice. A full disk cannot refuse the first copy, and a reboot does not lose the second.
var (
	recordInMemory = stored.File[Record]{Path: paths.BootDir + "/retirement.json", Version: 1}
	recordOnDisk   = stored.File[Record]{Path: paths.RecordDir + "/retirement.json", Version: 1}
)

// readRecord returns the record of a unit's removal, or the zero value.
func readRecord(h host.Host, instance string) Record {
	for _, file := range []stored.File[Record]{recordInMemory, recordOnDisk} {
		if record, _ := file.Load(h); record.Instance == instance {
			return record
		}
	}
	return Record{}
}

// writeRecord replaces the record. If the disk does not take it, a reboot begins the wait anew.
func writeRecord(h host.Host, record Record) error {
	_ = recordOnDisk.Save(h, record)
	return recordInMemory.Save(h, record)
}

// Neighbours is the part of the unit's state in Juju that tells the removal of a controller from that of the whole cluster.
type Neighbours struct {
	// ComputeStays is set if the last pass saw a compute unit that was to stay.
	ComputeStays bool `juju:"v1-compute-stays,omitempty"`
	// NoSlurmdbd is set if that pass saw a related accounting application without a unit that was to stay.
	NoSlurmdbd bool `juju:"v1-no-slurmdbd,omitempty"`
}
