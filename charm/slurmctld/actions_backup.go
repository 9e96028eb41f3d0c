package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// createBackup may first close the partitions. It is then decided a second time, on a list of jobs that can no longer grow.
func createBackup(ctx context.Context, unit *juju.Unit, params backups.CreateParams) (backup.CreateResult, error) {
	for queueIsClosed := false; ; queueIsClosed = true {
		f := observeAction(ctx, unit, toSlurm)
		if err := f.whyNotPrimary(); err != nil {
			return backup.CreateResult{}, err
		}
		action := f.observeBackupAction(ctx, unit.Host())
		action.QueueIsClosed = queueIsClosed
		action.MachineHasJobs = params.Stop && hold.HasJobs(ctx, unit.Host())
		plan := backups.Create(action, params)
		outcome := f.apply(ctx, unit, plan)
		if !outcome.Again {
			return backups.Created(plan, outcome)
		}
	}
}

// restore is decided twice in the same way.
func restore(ctx context.Context, unit *juju.Unit, params backups.RestoreParams) (backups.RestoreResult, error) {
	for queueIsClosed := false; ; queueIsClosed = true {
		// This reads the whole archive, so it comes before Slurm is read.
		archive := checkArchive(unit.Host(), params.Backup)
		f := observeAction(ctx, unit, toSlurm)
		if err := f.whyUnready(); err != nil {
			return backups.RestoreResult{}, err
		}
		action := f.observeRestore(ctx, unit.Host(), archive)
		action.QueueIsClosed = queueIsClosed
		restoration := backups.Restore(action, params)
		outcome := f.apply(ctx, unit, restoration.Plan)
		if !outcome.Again {
			return restoration.Result(outcome)
		}
	}
}

func checkArchive(h host.Host, name string) fact.Of[backup.Manifest] {
	return fact.From(backup.Check(h, backup.Locate(name)))
}

func (f *facts) observeBackupAction(ctx context.Context, h host.Host) backups.ActionFacts {
	action := backups.ActionFacts{
		Facts:        f.forBackups(),
		Now:          f.now,
		Unit:         f.unit,
		SlurmVersion: f.packages.Version,
		Reservations: backups.ObserveReservations(ctx, h, &f.slurm),
		Drains: backups.KnownDrains{
			InJuju:     f.peers.Remembered.DrainedNodes(),
			ByOperator: f.snapshot().Drains(membership.ByOperator),
			ByMuster:   f.snapshot().Drains(membership.ByMuster),
		},
	}
	if c, err := f.planKnownCluster(); err == nil {
		_, action.SaveLedger = c.nodes.Save(f.disk.Ledger.OnDisk, "the backup holds the ledger")
	}
	return action
}

func (f *facts) observeRestore(ctx context.Context, h host.Host, archive fact.Of[backup.Manifest]) backups.RestoreFacts {
	return backups.RestoreFacts{
		ActionFacts:      f.observeBackupAction(ctx, h),
		Archive:          archive,
		ClusterName:      f.options.ClusterName,
		Primary:          f.primary(),
		PrimaryIsLeaving: f.forFailover().PrimaryIsLeaving(),
		PeerTerm:         f.peers.Term,
	}
}
