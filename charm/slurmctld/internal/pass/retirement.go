package pass

import (
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Retirement is what a unit that is being removed knows of its own removal.
type Retirement struct {
	// Record is the zero value until the first hook of the removal has saved it.
	Record RetirementRecord
	// RunsDaemon is set while slurmctld is set up here. Restored is set if a backup was restored here,
	// and slurmctld has yet to be set up for it.
	RunsDaemon, Restored bool
	// BackedUp is set if slurmctld was stopped for its last backup.
	BackedUp bool
	// BackupMissing is set if the archive of that backup is not on the machine.
	BackupMissing bool
	// Halfway is set if an upgrade has stopped slurmctld, and a start could convert the state.
	Halfway bool
	// StateVersion is that of the Slurm whose state this unit has.
	StateVersion string
	// StillServes is set if the charm has not stopped slurmctld since the queue was found empty.
	StillServes bool
	// DiesAtOnce is set if Juju marks every unit of a destroyed model as dying in one step, as Juju 4 does.
	DiesAtOnce bool
	// Released is set if an operator has made [DropQueuePath] since the removal began.
	Released bool
	// Backlog counts the accounting records that slurmctld has yet to deliver. It is read while a slurmdbd unit stays.
	Backlog Check[int]
	// Heir is another unit that has restored the very state which lies on this machine.
	Heir string
}

// RetirementRecord is on disk, since Juju commits nothing of a hook that waits.
type RetirementRecord struct {
	// Instance tells this unit from an earlier one on the machine.
	Instance string    `json:"instance"`
	Began    time.Time `json:"began"`
	// Alone is set once the unit has seen that the nodes were not removed together with it.
	Alone bool `json:"alone,omitempty"`
	// Closed gives the earlier state of each partition that the unit has closed.
	Closed map[string]slurm.PartitionState `json:"closed,omitempty"`
	// DownSince is when slurmctld was found down for no reason, or last started for that.
	DownSince time.Time `json:"down-since,omitzero"`
	// Cleared is set once the unit has found that it may stop slurmctld. The later hooks of the removal cannot ask again.
	Cleared bool `json:"cleared,omitempty"`
	// QueueWasEmpty is set if that was why. It counts only once slurmctld has stopped.
	QueueWasEmpty bool `json:"queue-was-empty,omitempty"`
	// Last is set if the cluster has ended with this unit.
	Last bool `json:"last,omitempty"`
	// HeirWaits is set if a unit that stays, or is added later, can take the cluster over only once this one has gone.
	HeirWaits bool `json:"heir-waits,omitempty"`
	// Primary is the unit that has the state, if that is not shared.
	Primary string `json:"primary,omitempty"`
	// Servers holds the address:port of each controller.
	Servers []string `json:"servers,omitempty"`
}

// Instance identifies the unit among all that have ever been on its machine.
func (u *Unit) Instance() string { return u.ModelUUID + " " + u.Name }

// AwaitedJobs lists those that have not ended, or only those that are on a node.
func AwaitedJobs(jobs []slurm.Job, onlyAlive bool) (ids []string) {
	for i := range jobs {
		job := &jobs[i]
		if job.State.Alive() || job.State.Stage() != slurm.StageFinished && !onlyAlive {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// ClosedState gives the state in which an open partition accepts no job, and is otherwise as it was.
func ClosedState(state slurm.PartitionState) (closed slurm.PartitionState, isOpen bool) {
	switch state {
	case slurm.PartitionUp:
		return slurm.PartitionDrain, true
	case slurm.PartitionDown:
		return slurm.PartitionInactive, true
	default:
		return state, false
	}
}

// The steps of a unit that is being removed.
type (
	// SaveRetirement replaces the record. With Begin, it first deletes a [DropQueuePath] from before the removal.
	SaveRetirement struct {
		Why
		Record RetirementRecord
		Begin  bool
	}
	// StartDaemon starts slurmctld with the files that it has.
	StartDaemon struct{ Why }
	// StopIdle has slurmctld save, and stops it if it then still has no open partition and none of the [AwaitedJobs].
	StopIdle struct {
		Why
		OnlyAlive bool
	}
	// SetPartitionStates gives each partition a state.
	SetPartitionStates struct {
		Why
		States map[string]slurm.PartitionState
	}
	// SignSessions has another daemon sign for the srun and salloc commands on the machine, in place of slurmctld.
	// If the heir waits, it tells the holds there to expect no answer from Slurm.
	SignSessions struct {
		Why
		Record        RetirementRecord
		PackageSource string
	}
	// HoldMachine waits for the jobs and sessions on the unit's machine, and then deletes the cluster's keys there.
	HoldMachine struct {
		Why
		Record        RetirementRecord
		PackageSource string
	}
)
