package backups

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const daemonName = "slurmctld"

// ActionFacts is what a backup's manifest is made of, and what a restore compares a backup with.
type ActionFacts struct {
	Facts
	Now          time.Time
	Unit         model.Unit
	SlurmVersion string
	Reservations fact.Of[[]slurm.Reservation]
	// MachineHasJobs is set while a node on this machine has jobs. It matters only for a last backup.
	MachineHasJobs bool
	// Drains is what is known of the nodes while slurmctld does not answer.
	Drains KnownDrains
	// SaveLedger comes before a stop, since only the ledger keeps a state that an operator has given a partition.
	SaveLedger step.Plan
	// QueueIsClosed is set once this action has closed the partitions.
	QueueIsClosed bool
}

// KnownDrains gives the reason for each node that is out of service, from three records.
type KnownDrains struct {
	// InJuju has the operators' drains that the peer data remembers.
	InJuju map[string]string
	// ByOperator and ByMuster are from the history.
	ByOperator, ByMuster map[string]string
}

// LastManifest describes a backup after which slurmctld stays stopped.
func LastManifest(f ActionFacts) (backup.Manifest, error) {
	switch {
	case f.IsUnsettled():
		return backup.Manifest{}, errRestoring
	// If that node leaves, this unit holds its machine for those jobs, and no other unit can be promoted until it has gone.
	case f.MachineHasJobs && !f.Storage.IsShared():
		return backup.Manifest{}, errors.New("a node still has jobs on this machine, and they need this controller to end; drain it, and wait for them")
	}
	manifest := f.manifest()
	manifest.Stopped = cmp.Or(manifest.Stopped, f.Now.UTC())
	return manifest, nil
}

// manifest describes a backup of the state as it is now.
func (f ActionFacts) manifest() backup.Manifest {
	name := cmp.Or(f.Disk.Saved.ClusterName, f.Disk.LastGood().ClusterName)
	return backup.Manifest{Daemon: daemonName, Clusters: []string{name}, SlurmVersion: f.SlurmVersion, Controller: f.presentState()}
}

// presentState describes the unit's state, from what slurmctld says or else from the last that it said.
func (f ActionFacts) presentState() backup.Controller {
	if f.stoppedForGood() {
		return f.Records.Last.Controller
	}
	present := backup.Controller{Model: f.Unit.ModelUUID, Unit: f.Unit.Name, Term: f.Term, NextJobID: f.Slurm.NextJobID, Drains: f.presentDrains()}
	reservations, err := f.Reservations.Get()
	// Until a restore is settled, slurmctld shows the jobs of its backup, and not what has become of them.
	if !f.Slurm.Known || err != nil || f.IsUnsettled() {
		present.Unlisted = true
		return present
	}
	present.Jobs = map[string]slurm.JobState{}
	present.Details = map[string]backup.Job{}
	for i := range f.Slurm.Jobs {
		if job := &f.Slurm.Jobs[i]; job.State.Stage() != slurm.StageFinished {
			present.Jobs[job.ID] = job.State
			present.Details[job.ID] = detailsOf(job)
		}
	}
	present.Reservations = map[string]string{}
	for _, reservation := range reservations {
		if reservation.AllNodes {
			reservation.Nodes = "ALL"
		}
		present.Reservations[reservation.Name] = fmt.Sprintf("%s until %s", reservation.Nodes, reservation.EndTime.UTC().Format(time.RFC3339))
	}
	return present
}

func detailsOf(job *slurm.Job) backup.Job {
	details := backup.Job{User: job.User, Restarts: job.Restarts, Hold: live.HoldOf(job)}
	// A job that is completing loses its nodes one by one.
	if job.State.Alive() && job.State != slurm.Completing {
		details.Nodes = job.Nodes
	}
	return details
}

// presentDrains leaves out the nodes that Slurm has taken out for a passing fault, since Slurm finds that again by itself.
func (f ActionFacts) presentDrains() map[string]string {
	drains := map[string]string{}
	switch {
	case f.IsUnsettled():
		maps.Copy(drains, f.Records.FollowUp.Drains)
	case f.Slurm.Known:
		planned := membership.Plan(membership.Desired{}, f.Slurm.Observed, f.Disk.Ledger.Ledger, f.Now)
		for _, node := range planned.Nodes {
			if node.OutBy != "" && node.OutBy != membership.BySlurm {
				drains[node.Name] = node.Seen.Reason
			}
		}
		maps.Copy(drains, planned.Ledger.KeptDrains())
	case f.IsPrimary:
		// Juju outranks Muster's own drains in the history, which an earlier restore may have set back.
		maps.Copy(drains, f.Drains.ByMuster)
		maps.Copy(drains, f.Drains.InJuju)
		maps.Copy(drains, f.Drains.ByOperator)
		maps.Copy(drains, f.Disk.Ledger.KeptDrains())
	default:
		maps.Copy(drains, f.Drains.InJuju)
	}
	return drains
}

// closeQueue closes the partitions. The action is then decided again, on a list of jobs that can no longer grow.
func (f ActionFacts) closeQueue() step.Plan {
	closed := ClosedQueue{Partitions: map[string]slurm.PartitionState{}, LogFile: f.Disk.LastGood().LogFile()}
	for _, partition := range f.Slurm.Partitions {
		// An action that was killed may have closed the partition already.
		closed.Partitions[partition.Name] = cmp.Or(f.Records.Queue.Partitions[partition.Name], partition.State)
	}
	return step.Plan{Steps: []step.Step{CloseQueue{Queue: closed}}, Again: true}
}

func (f ActionFacts) mustCloseQueue() bool { return f.Slurm.Known && !f.QueueIsClosed }
