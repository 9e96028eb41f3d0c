package backups

import (
	"errors"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Facts is what an unfinished backup or restore is recognised by.
type Facts struct {
	Records Records
	Storage state.Storage
	Slurm   *live.Slurm
	Disk    *state.Disk

	IsPrimary bool
	// Term is the one in which this unit is the primary, and NextTerm is higher than any known.
	Term, NextTerm int
	// WantsOwnDisk is set if the model asks for no shared storage.
	WantsOwnDisk bool

	// AfterUnpack is a step that another subject needs once the state has been replaced.
	AfterUnpack step.Step
}

// Stage is what is left to do of a backup or a restore.
type Stage int

// The stages, in the order in which they take precedence.
const (
	// Done means that nothing is left.
	Done Stage = iota
	// Overtaken is a restore that was cut short, after which a standby took over. It is given up.
	Overtaken
	// Unpacking is a restore that has yet to replace the state.
	Unpacking
	// Unreadable means that a record cannot be read, so nothing may change.
	Unreadable
	// QueueClosed means that an action has closed the partitions and ended.
	QueueClosed
	// Settling is a restored state that runs with every partition closed, or is about to.
	Settling
	// RanSinceLastBackup means that slurmctld has been started since its last backup, which is then no longer the last.
	RanSinceLastBackup
	// Stopping is a last backup whose action ended before it had recorded that slurmctld stays stopped.
	Stopping
)

// Stage returns the first stage that fits.
func (f Facts) Stage() Stage {
	hasLastBackup := !f.Records.Last.Stopped.IsZero()
	switch {
	case f.Storage.Unpacking && f.isOvertaken():
		return Overtaken
	case f.Storage.Unpacking:
		return Unpacking
	case !f.IsPrimary:
		return Done
	case f.Records.Err != nil && f.Disk.Err == nil:
		return Unreadable
	case f.Records.Queue.Partitions != nil && (f.Slurm.Known || !f.Slurm.Running):
		return QueueClosed
	case !hasLastBackup && (f.Records.FollowUp.Closed || f.Slurm.Loaded.Closed()):
		return Settling
	case hasLastBackup && !f.Slurm.IsDown():
		return RanSinceLastBackup
	case hasLastBackup && !f.Storage.Place.StoppedForGood:
		return Stopping
	}
	return Done
}

// Continue takes the next step of every stage but Settling, which needs the whole cluster planned.
func Continue(f Facts) step.Plan {
	plan := step.Plan{Again: true, Err: juju.Waiting("a backup or a restore has yet to finish")}
	switch f.Stage() {
	case Overtaken:
		plan.Do(Abandon{})
	case Unpacking:
		plan.Do(f.finish("a restore was cut short", f.placeOfRestore())...)
	case Unreadable:
		return step.Refuse(f.Records.Err)
	case QueueClosed:
		plan.Do(f.reopenQueue("the action that closed the partitions has ended"))
	case RanSinceLastBackup:
		plan.Do(ForgetLastBackup{})
	case Stopping:
		plan.Do(f.stayStopped())
	case Done, Settling:
		return step.Plan{}
	}
	return plan
}

// BeforeRemoval returns what a unit that is being removed must do first: the steps that finish a restore,
// and the step that opens the partitions. Each is nil if it is not needed.
func BeforeRemoval(f Facts) (finish []step.Step, reopen step.Step) {
	if f.Storage.Unpacking && f.Storage.Shared.Err == nil && f.IsPrimary && !f.isOvertaken() {
		finish = f.finish("only this machine has a whole state until the backup is unpacked", f.Storage.Place)
	}
	if f.Records.Queue.Partitions != nil {
		reopen = f.reopenQueue("the next controller would keep them closed")
	}
	return finish, reopen
}

func (f Facts) finish(why string, place state.Place) []step.Step {
	return []step.Step{Unpack{Why: why, Place: place}, f.AfterUnpack, End{Place: place}}
}

// reopenQueue restores the former state of each partition that is still as the action left it.
func (f Facts) reopenQueue(why string) step.Step {
	states := map[string]slurm.PartitionState{}
	for _, partition := range f.Slurm.Partitions {
		former := f.Records.Queue.Partitions[partition.Name]
		if former != "" && partition.State == slurm.PartitionInactive {
			states[partition.Name] = former
		}
	}
	return ReopenQueue{Why: why, Partitions: states}
}

func (f Facts) stayStopped() step.Step {
	place := f.Storage.Place
	place.StoppedForGood = true
	return service.TakePlace{Why: "nothing may change after the last backup", Place: place}
}

// isOvertaken reports that a standby has taken over since the restore began. No standby can once the state
// has been touched, so the state is still the cluster's live one.
func (f Facts) isOvertaken() bool {
	if !f.Storage.IsShared() || f.Storage.IsLost() {
		return false
	}
	began := f.Records.FollowUp.Control
	return !f.IsPrimary || began != state.Control{} && began != f.Storage.Shared.Control
}

// stoppedForGood reports that slurmctld has not run since the unit's last backup.
func (f Facts) stoppedForGood() bool { return !f.Records.Last.Stopped.IsZero() && f.Slurm.IsDown() }

// placeOfRestore is where the state lies. If that is on storage that has failed, and the model asks for the
// unit's own disk, it is the own disk.
func (f Facts) placeOfRestore() state.Place {
	place := f.Storage.Place
	if f.Storage.IsLost() && f.WantsOwnDisk {
		place = state.Place{Term: f.NextTerm, Self: place.Self}
	}
	// The new term tells every later unit that the cluster has carried on since its last backup.
	if !f.Storage.IsShared() && (place.StoppedForGood || f.stoppedForGood()) {
		place.Term = f.NextTerm
	}
	place.StoppedForGood = false
	return place
}

var errRestoring = errors.New("a restore has yet to finish; see the unit's status")

// IsUnsettled reports that the state is a backup's, and that no job has been allowed to start from it.
func (f Facts) IsUnsettled() bool { return f.Storage.Unpacking || f.Records.FollowUp.Closed }

// WhyNotPlan returns an error while a backup or a restore keeps partitions closed. The planner would
// take their states for an operator's.
func (f Facts) WhyNotPlan() error {
	if f.IsUnsettled() || f.Slurm.Loaded.Closed() || f.Records.Queue.Partitions != nil {
		return errRestoring
	}
	return f.Records.Err
}

// NeedsPromotion reports a restored state on which no standby starts. The published files are those of the
// state that was replaced, and only a primary makes the closed files.
func (r Records) NeedsPromotion(storage state.Storage) bool {
	return r.FollowUp.Closed && !storage.Shared.Published.Files.IDs().Closed()
}

// StillStandsBy reports a promoted unit whose slurmctld still runs as a standby. Only a restart puts that daemon
// in control, since the restore has deleted the heartbeat that it waits on.
func (f Facts) StillStandsBy() bool {
	isStandby := f.Storage.IsShared() && !f.Storage.InControl && f.Disk.Conf.Files.Index(f.Storage.Place.Self) > 0
	return isStandby && f.Records.NeedsPromotion(f.Storage)
}
