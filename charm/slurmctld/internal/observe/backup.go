package observe

import (
	"cmp"
	"context"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/slurm"
)

func (o *Observer) backups(ctx context.Context, w *pass.World) pass.Backups {
	b := pass.Backups{Model: o.unit.ModelUUID()}
	if asked, _ := w.Intent.(pass.CreateBackup); asked.Stop {
		b.MachineHasJobs = hold.HasJobs(ctx, o.host)
	}
	var errs [3]error
	b.Last, errs[0] = state.LastBackupFile.Load(o.host)
	if b.Last.Unit != w.Unit.Name {
		// It is that of an earlier unit on this machine.
		b.Last = backup.Manifest{}
	}
	b.Closure, errs[1] = state.ClosureFile.Load(o.host)
	if !w.Failover.Joined() || w.Failover.Shared.Err == nil {
		b.Aftermath, errs[2] = state.Open(o.host, w.Store()).ReadAftermath()
	}
	b.Err = cmp.Or(errs[:]...)
	if !w.Slurm.Known {
		return b
	}
	b.Purged = o.loggedPurges(w)
	switch w.Intent.(type) {
	case pass.CreateBackup, pass.Restore:
		b.Reservations.Value, b.Reservations.Err = o.slurm.Reservations(ctx)
	case nil:
		b.Runaways = o.runaways(ctx, w)
	}
	return b
}

// WithoutJuju reads what a backup of the machine's own state goes by, for a program that runs outside hooks.
// The history says which unit and model that state is of.
func WithoutJuju(ctx context.Context, h host.Host, place pass.Place) (*pass.World, error) {
	version, err := packages.Slurmctld.Inspect(ctx, h, "")
	if version == "" {
		return nil, err
	}
	// An upgrade that has installed a new release, and not started it, has left the state as it was.
	if progress := upgrade.Progress(h, packages.Slurmctld); progress.Stopped && !progress.Ran {
		version = progress.From
	}
	o := &Observer{host: h, slurm: slurm.NewClient(h), daemon: systemd.Service{Host: h, Name: "slurmctld"}}
	w := &pass.World{Now: h.Clock.Now(), Packages: pass.Packages{Version: version}, Failover: pass.Failover{Place: place}}
	store := state.Open(h, pass.Store{})
	saved, _ := store.ReadSaved()
	w.Disk.SavedClusterName = saved.ClusterName
	w.Disk.History, _ = store.ReadHistory()
	w.Unit.Name = w.Disk.History.Seen.Primary
	w.Backups.Model = w.Disk.History.Seen.Model
	w.Backups.MachineHasJobs = hold.HasJobs(ctx, h)
	w.Backups.Last, _ = state.LastBackupFile.Load(h)
	w.Backups.Aftermath, _ = store.ReadAftermath()
	w.Failover.Restoring = state.Restore(h).Exists()
	w.Slurm = o.readSlurm(ctx)
	if w.Slurm.Known {
		w.Backups.Reservations.Value, w.Backups.Reservations.Err = o.slurm.Reservations(ctx)
	}
	return w, nil
}

func (o *Observer) runaways(ctx context.Context, w *pass.World) *pass.Check[[]slurm.RunawayJob] {
	due := w.Disk.History.Seen.Records.Due
	if due.IsZero() || o.host.Clock.Now().Before(due) || w.Disk.LastGood().Accounting == "" {
		return nil
	}
	// The ends of jobs that slurmctld has forgotten may still be on their way.
	if w.Checks.Database.Backlog > 0 {
		return nil
	}
	jobs, err := o.slurm.RunawayJobs(ctx)
	if err != nil {
		o.unit.Log().Warn("cannot look for the records of lost jobs", "cause", err)
	}
	return &pass.Check[[]slurm.RunawayJob]{Value: jobs, Err: err}
}
