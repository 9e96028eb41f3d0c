package apply

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// doBackup takes the steps of a backup and of a restore, and passes the others on.
func (a *applier) doBackup(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.Archive:
		return a.archive(ctx, step)
	case pass.BeginRestore:
		return state.Restore(a.host).Begin(backup.Locate(step.Path), step.Manifest)
	case pass.FinishRestore:
		return a.finishRestore(ctx, step.Place)
	}
	return a.tellJuju(ctx, step)
}

// archive stops slurmctld, which then saves all that it has. Running jobs do not need it meanwhile.
func (a *applier) archive(ctx context.Context, step pass.Archive) (err error) {
	// Whatever happens here, a pass follows, which starts a slurmctld that is down.
	a.unit.ReconcileAgain()
	if err := a.daemon.Stop(ctx); err != nil {
		return err
	}
	a.outcome.Archive, err = a.store.Archive(step.Manifest)
	return err
}

func (a *applier) finishRestore(ctx context.Context, place pass.Place) error {
	a.unit.ReconcileAgain()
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
	restore := state.Restore(a.host)
	if err := a.store.PreventTakeover(); err != nil {
		return err
	}
	if err := a.store.Unpack(ctx, restore.Path(), owner); err != nil {
		return fmt.Errorf("cannot finish the restore: %w", err)
	}
	if err := a.store.NoteRestore(); err != nil {
		a.unit.Log().Warn("cannot record the history", "cause", err)
	}
	if err := state.PlaceFile.Save(a.host, place); err != nil {
		return err
	}
	return restore.End()
}
