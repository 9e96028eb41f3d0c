package slurmctld

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// statefulDaemon is the controller's part in an upgrade of Slurm. It is made of the backup actions.
type statefulDaemon struct{ unit *juju.Unit }

func newStatefulDaemon(unit *juju.Unit) upgrade.StatefulDaemon { return statefulDaemon{unit} }

func (d statefulDaemon) store(ctx context.Context) state.Store {
	f := observeAction(ctx, d.unit, toDisk)
	return state.Open(d.unit.Host(), f.storage.Location())
}

func (d statefulDaemon) Leads(ctx context.Context) (bool, error) {
	f := observeAction(ctx, d.unit, toDisk)
	return f.isPrimary(), f.whyUnready()
}

func (d statefulDaemon) Size(ctx context.Context) (int64, error) { return d.store(ctx).Size() }

func (d statefulDaemon) CheckSettings(ctx context.Context, trial packages.Trial) error {
	f := observeAction(ctx, d.unit, toDisk)
	return trial.CheckSlurmConf(ctx, f.disk.Conf.Files[conffile.SlurmConf])
}

func (d statefulDaemon) BackUp(ctx context.Context) (string, error) {
	// A killed action may have stopped slurmctld. Only a running one can list its jobs, for a restore to compare with.
	if !d.Serves(ctx) {
		if err := d.restart(ctx); err != nil {
			return "", err
		}
	}
	made, err := createBackup(ctx, d.unit, backups.CreateParams{})
	return made.Path, err
}

// restart fails only if slurmctld has no space to save. A slurmctld that does not come up is backed up as it is.
func (d statefulDaemon) restart(ctx context.Context) error {
	h := d.unit.Host()
	if err := d.store(ctx).PrepareStop(ctx); err != nil {
		return err
	}
	if err := state.Slurmctld(h).Restart(ctx); err != nil {
		return nil
	}
	poll := host.Poll{Interval: time.Second, Timeout: time.Minute}
	_, err := poll.Until(ctx, h.Clock, func() (bool, error) { return d.Serves(ctx), nil })
	return err
}

func (d statefulDaemon) Serves(ctx context.Context) bool {
	_, err := slurm.NewClient(d.unit.Host()).Partitions(ctx)
	return err == nil
}

func (d statefulDaemon) Losses(ctx context.Context, archivePath string) (string, error) {
	h := d.unit.Host()
	archive := checkArchive(h, archivePath)
	f := observeAction(ctx, d.unit, toSlurm)
	if err := f.whyUnready(); err != nil {
		return "", err
	}
	dryRun := backups.Restore(f.observeRestore(ctx, h, archive), backups.RestoreParams{Backup: archivePath, DryRun: true})
	switch {
	case dryRun.Err != nil || dryRun.Losses.Unknown == "":
		return dryRun.Losses.Words(), dryRun.Err
	case f.neverServedSince(h, archive):
		return "", nil
	}
	return "", errors.New(dryRun.Losses.Unknown)
}

func (d statefulDaemon) Restore(ctx context.Context, archivePath string) error {
	h := d.unit.Host()
	archive := checkArchive(h, archivePath)
	f := observeAction(ctx, d.unit, toSlurm)
	params := backups.RestoreParams{Backup: archivePath, Force: true, AbortsUpgrade: true, NeverServed: f.neverServedSince(h, archive)}
	_, err := restore(ctx, d.unit, params)
	return err
}

// neverServedSince reports a slurmctld that has not saved since a backup. A release that has never got as far as saving has accepted no job.
func (f *facts) neverServedSince(h host.Host, archive fact.Of[backup.Manifest]) bool {
	manifest, archiveErr := archive.Get()
	saved, savedErr := state.Open(h, f.storage.Location()).SavedAt()
	return !f.slurm.Known && archiveErr == nil && savedErr == nil && !saved.After(manifest.Created.Add(time.Second))
}
