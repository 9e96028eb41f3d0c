package slurmctld

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/history"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// LastBackup makes a backup outside any hook, and leaves slurmctld stopped, so that nothing changes afterwards.
func LastBackup(ctx context.Context, h host.Host) (backup.Archive, error) {
	place, err := state.PlaceFile.Load(h)
	if err != nil {
		return backup.Archive{}, err
	}
	if place.Directory != "" {
		return backup.Archive{}, errors.New("the state is on shared storage; add a unit, and this one hands over to it")
	}
	action, err := observeWithoutJuju(ctx, h, place)
	if err != nil {
		return backup.Archive{}, err
	}
	manifest, err := backups.LastManifest(action)
	if err != nil {
		return backup.Archive{}, err
	}
	return state.Open(h, state.Location{}).StopAndArchive(ctx, manifest)
}

// observeWithoutJuju reads what a backup of the machine's own state goes by. The history says which unit and model that state is of.
func observeWithoutJuju(ctx context.Context, h host.Host, place state.Place) (backups.ActionFacts, error) {
	version, err := packages.Slurmctld.Inspect(ctx, h, "")
	if version == "" {
		return backups.ActionFacts{}, err
	}
	// An upgrade that has installed a new release, and not started it, has left the state as it was.
	if upgraded := upgrade.Progress(h, packages.Slurmctld); upgraded.Stopped && !upgraded.Ran {
		version = upgraded.From
	}
	action := backups.ActionFacts{Now: h.Clock.Now(), SlurmVersion: version}
	store := state.Open(h, state.Location{})
	record, _ := history.Read(store)
	action.Unit = model.Unit{Name: record.Snapshot.Primary, ModelUUID: record.Snapshot.Model}
	action.Term = place.Term
	action.Storage = state.Storage{Place: place, Unpacking: state.PendingRestore(h).Exists()}
	saved, _ := store.ReadSaved()
	action.Disk = &state.Disk{Saved: saved}
	action.MachineHasJobs = hold.HasJobs(ctx, h)
	action.Records = backups.Observe(h, action.Unit.Name, action.Storage)
	// Without a history the unit's name is unknown, so the record counts whoever has left it.
	action.Records.Last, _ = state.LastBackupFile.Load(h)
	action.Slurm = new(live.Observe(ctx, h))
	action.Reservations = backups.ObserveReservations(ctx, h, action.Slurm)
	return action, nil
}
