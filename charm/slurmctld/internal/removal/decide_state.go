package removal

import "github.com/muster-hpc/muster/charm/slurmctld/internal/service"

// awaitSafeState sets the hold, unless the unit can go without taking a job or the only copy of the state with it.
// It asks three questions in order. Each returns true if it has settled the matter, with a hold or without.
func (r *removal) awaitSafeState() {
	if r.judgeOwnCopy() {
		return
	}
	if r.judgeControl() {
		return
	}
	r.judgeSuccession()
}

// judgeOwnCopy asks whether the unit has a state at all, and whether slurmctld could serve from it.
func (r *removal) judgeOwnCopy() (settled bool) {
	stoppedForGood := r.Storage.Place.StoppedForGood
	switch {
	case r.Restore.Finish != nil:
		r.plan.Do(r.Restore.Finish...)
		r.waitFor("its state", "a restore has yet to unpack it")
	case !r.RunsDaemon && !r.Restored:
		// The unit has no state.
	case stoppedForGood && r.Storage.IsShared(), r.Successor != "":
		// slurmctld has stopped, and its state outlives the machine.
	case r.BackupMissing && !r.Slurm.Running:
		r.waitFor("its state", "its last backup was cut short or has been moved; `sudo "+service.Program+" backup` makes another")
	case stoppedForGood || r.Restored || r.BackedUp && !r.Slurm.Running:
		r.waitFor("its state", "slurmctld is stopped, and no other unit has this state; copy its backup away first")
	default:
		return false
	}
	return true
}

// judgeControl asks whether another unit is in control, or this one.
func (r *removal) judgeControl() (settled bool) {
	storageErr := r.Storage.Shared.Err
	standsBy := r.Storage.IsShared() && !r.IsPrimary
	switch {
	case storageErr != nil && (r.Storage.InControl || len(r.Goal.StayingControllers()) == 0):
		r.waitFor("its storage", storageErr.Error())
	case r.Restore.Reopen != nil && r.Slurm.Known:
		r.plan.Do(r.Restore.Reopen)
		r.plan.Hold = "opening the partitions that an action has left closed"
	case storageErr != nil:
		// The guard knows that this unit is not in control, and another unit stays.
	case standsBy && r.Slurm.Running && r.Storage.Rank() == 0:
		// The first controller takes control as it starts, and the guard records that only a moment later.
		r.plan.Hold = "taking control, which has been handed to this unit"
	case standsBy && !r.Goal.IsGone(r.Primary):
		// Another unit is in control.
	case standsBy && r.Storage.Rank() < 0:
		// The primary has gone, and this unit was no longer among those that could take over.
	default:
		return false
	}
	return true
}

// judgeSuccession is for the unit that has the cluster. Another unit must get the state, or else the queue must be empty.
func (r *removal) judgeSuccession() {
	staying := r.Goal.StayingControllers()
	if len(staying) > 0 && len(r.Record.Closed) > 0 && r.Slurm.Known {
		r.reopenPartitions()
		r.plan.Hold = "opening the partitions again for " + staying[0]
		return
	}
	if r.Storage.IsShared() && r.IsPrimary {
		hasSuccessor := r.handOver()
		if hasSuccessor {
			return
		}
	}
	switch {
	case !r.Slurm.Known && !r.HasJobState:
		// slurmctld has never run.
	case r.Goal.Err != nil:
		r.waitFor("Juju", "it does not say whether another unit stays")
	case len(staying) > 0:
		r.waitFor(staying[0], r.howToPassState())
	default:
		r.awaitQueue()
	}
}
