package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
)

// doBackup takes the steps of a backup and of a restore, and passes the others on.
func (a *applier) doBackup(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.CloseQueue:
		return unlessSilent(a.closeForStop(ctx, step.Closure))
	case pass.ReopenQueue:
		return unlessSilent(a.reopenQueue(ctx, step.Partitions))
	case pass.Archive:
		return a.archive(ctx, step)
	case pass.ForgetLastBackup:
		_, err := a.host.RemoveFile(state.LastBackupFile.Path)
		return err
	case pass.BeginRestore:
		// Whatever happens next, a pass follows, which finishes the restore.
		a.unit.ReconcileAgain()
		step.Aftermath.Doubt(state.LoggedEnds(a.host, step.Closure.LogFile, step.Closure.LogSize))
		return state.BeginRestore(a.host, backup.Locate(step.Path), step.Manifest, step.Aftermath)
	case pass.FinishRestore:
		return a.finishRestore(ctx, step.Place)
	case pass.AbandonRestore:
		a.unit.Log().Warn("the restore is given up", "why", step.Reason())
		return state.EndRestore(a.host)
	case pass.SettleRestore:
		return unlessSilent(a.settleRestore(ctx, step))
	case pass.CloseRecords:
		if err := a.slurm.CloseRunawayJobs(ctx); err != nil {
			a.unit.Log().Warn("cannot close the records of lost jobs", "cause", err)
		}
		return nil
	}
	return a.tellJuju(ctx, step)
}

func (a *applier) closeForStop(ctx context.Context, closure pass.Closure) error {
	// Whatever happens next, a pass follows, which opens the partitions if slurmctld still runs.
	a.unit.ReconcileAgain()
	if info, err := a.host.FS.Stat(closure.LogFile); err == nil {
		closure.LogSize = info.Size()
	}
	if err := state.ClosureFile.Save(a.host, closure); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(closure.Partitions)) {
		if err := a.slurm.SetPartitionState(ctx, name, slurm.PartitionInactive); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) reopenQueue(ctx context.Context, partitions map[string]slurm.PartitionState) error {
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		if err := a.slurm.SetPartitionState(ctx, name, partitions[name]); err != nil {
			return err
		}
	}
	_, err := a.host.RemoveFile(state.ClosureFile.Path)
	return err
}

// archive stops slurmctld, which then saves all that it has. Running jobs do not need it meanwhile.
func (a *applier) archive(ctx context.Context, step pass.Archive) (err error) {
	// Whatever happens here, a pass follows, which starts a slurmctld that is down.
	a.unit.ReconcileAgain()
	if step.BeforeRestore {
		if err := a.stopForRestore(ctx, step.Force); err != nil {
			return err
		}
	}
	a.outcome.Archive, err = a.store.StopAndArchive(ctx, step.Manifest)
	return err
}

func (a *applier) stopForRestore(ctx context.Context, force bool) error {
	stop := a.stopSaved
	if force {
		stop = a.stopEvenUnsaved
	}
	if err := stop(ctx); err != nil {
		return err
	}
	return a.store.PreventTakeover()
}

// stopEvenUnsaved is for a state that is about to be replaced, which may be the remedy for a slurmctld that cannot save.
func (a *applier) stopEvenUnsaved(ctx context.Context) error {
	if err := a.stopSaved(ctx); err != nil {
		a.unit.Log().Warn("the backup that undoes the restore may lack the latest jobs", "cause", err)
		return a.daemon.Stop(ctx)
	}
	return nil
}

func (a *applier) finishRestore(ctx context.Context, place pass.Place) error {
	owner, err := machine.SlurmUser(ctx, a.host)
	if err != nil {
		return err
	}
	if place.Directory != a.store.Directory {
		if err := a.stopForGood(ctx); err != nil {
			return err
		}
		if err := state.PlaceFile.Save(a.host, place); err != nil {
			return err
		}
		a.store = state.Open(a.host, pass.Store{})
	}
	if err := a.daemon.Stop(ctx); err != nil {
		return err
	}
	if err := a.store.PreventTakeover(); err != nil {
		return err
	}
	aftermath, err := a.store.ReadAftermath()
	if err == nil {
		err = a.store.MarkUnpacking(true)
	}
	if err == nil {
		err = a.store.Unpack(ctx, state.Restore(a.host).Path(), owner, aftermath.KeepBacklog)
	}
	if err == nil {
		err = a.store.WriteAftermath(aftermath)
	}
	if err == nil {
		err = a.store.MarkUnpacking(false)
	}
	if err != nil {
		return fmt.Errorf("cannot finish the restore: %w", err)
	}
	if err := a.store.NoteRestore(); err != nil {
		a.unit.Log().Warn("cannot record the history", "cause", err)
	}
	if err := state.PlaceFile.Save(a.host, place); err != nil {
		return err
	}
	return state.EndRestore(a.host)
}

func (a *applier) settleRestore(ctx context.Context, step pass.SettleRestore) error {
	// If Slurm refuses either, it ends the run itself once the node reports that it has no such job.
	err := errors.Join(a.slurm.RequeueJobs(ctx, step.Requeue), a.slurm.CancelJobs(ctx, step.Cancel))
	if errors.Is(err, slurm.ErrUnreachable) {
		return err
	} else if err != nil {
		a.unit.Log().Warn("Slurm refused to end a run that the backup has", "cause", err)
	}
	if err := errors.Join(a.slurm.HoldJobs(ctx, step.AdminHolds), a.slurm.HoldJobsForOwners(ctx, step.UserHolds)); err != nil {
		return fmt.Errorf("the partitions stay closed after the restore: %w", err)
	}
	for _, reason := range slices.Sorted(maps.Keys(step.Drains)) {
		if _, err := a.slurm.Drain(ctx, step.Drains[reason], reason); err != nil {
			return fmt.Errorf("the partitions stay closed after the restore: %w", err)
		}
	}
	// A crash would take back the holds that Slurm has not saved, and nothing would set them again.
	if err := a.store.RequireSave(ctx); err != nil {
		return err
	}
	return a.store.WriteAftermath(step.Aftermath)
}
