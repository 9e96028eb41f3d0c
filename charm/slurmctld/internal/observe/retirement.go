package observe

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// readLeaving is all that a unit which is being removed goes by. While its hook waits, goal-state is its only
// news of Juju. What else it cannot read is left empty, which only makes it wait.
func (o *Observer) readLeaving(ctx context.Context, w *pass.World) {
	w.Unit.Leaving = true
	w.Failover = o.place("")
	_ = o.unit.Config(ctx, &w.Unit.Options)
	r := &w.Retirement
	r.Record = state.ReadRetirement(o.host, w.Unit.Instance())
	if r.Record.Cleared && r.Record.QueueWasEmpty && o.daemon.Managed() {
		daemon, err := o.daemon.State(ctx)
		// The charm's own stop disables the service first.
		r.StillServes = err != nil || !daemon.Stopped() || daemon.Enabled
	}
	if r.Record.Cleared && !r.StillServes {
		return
	}
	r.RunsDaemon = o.daemon.Managed()
	last, _ := state.LastBackupFile.Load(o.host)
	r.BackedUp = last.Unit == o.unit.Name()
	r.BackupMissing = r.BackedUp && !o.hasArchiveOf(last)
	o.readUpgrade(ctx, w)
	r.DiesAtOnce = !strings.HasPrefix(o.unit.JujuVersion(), "3.")
	r.Released = r.Record.Instance != "" && machine.Exists(o.host, pass.DropQueuePath)
	w.Peers = o.peers(ctx)
	// Juju 3 can begin the removal with the end of the peer relation. Without shared storage only the primary runs slurmctld.
	if w.Peers.Primary == "" && r.RunsDaemon && !w.Failover.Joined() {
		w.Peers.Primary = w.Unit.Name
	}
	_ = o.unit.State(ctx, &w.Unit.Compute)
	w.Model.Goal, w.Model.GoalErr = o.unit.RefreshGoalState(ctx)
	if w.Failover.Shared.Err != nil {
		return
	}
	store := state.Open(o.host, w.Store())
	w.Backups.Aftermath, _ = store.ReadAftermath()
	w.Backups.Closure, _ = state.ClosureFile.Load(o.host)
	saved, err := store.ReadSaved()
	w.Disk.HasJobState = saved.HasJobs || err != nil
	r.Restored = !r.RunsDaemon && !w.Failover.Joined() && w.Disk.HasJobState && o.hasRestored()
	switch {
	case !r.RunsDaemon || w.Failover.Place.Retired:
		w.Slurm.Err = errNotRunning
		r.Heir = o.heir(ctx, w)
	case !w.Failover.Joined() || w.IsPrimary():
		w.Slurm = o.readSlurm(ctx)
		if w.Slurm.Known && accountingStays(w) {
			r.Backlog.Value, r.Backlog.Err = o.slurm.AccountingBacklog(ctx)
		}
	default:
		w.Slurm = o.noAnswer(ctx, errors.New("another controller is in control"))
	}
}

// readUpgrade finds where an upgrade has left the unit. None can go on once the unit is being removed.
func (o *Observer) readUpgrade(ctx context.Context, w *pass.World) {
	r := &w.Retirement
	r.StateVersion = w.Failover.Place.Self.SlurmVersion
	progress := upgrade.Progress(o.host, packages.Slurmctld)
	if !progress.Stopped {
		return
	}
	installed, _ := packages.Slurmctld.Version(ctx, o.host)
	r.Halfway = upgrade.Halfway(progress, installed)
	if !progress.Ran {
		r.StateVersion = progress.From
	}
}

// accountingStays also counts a slurmdbd in another model, whose units goal-state does not list, and
// one that had lost its units before this removal.
func accountingStays(w *pass.World) bool {
	listed := w.Model.Goal.Endpoints[pass.AccountingEndpoint]
	unlisted := len(listed.Apps) > 0 && len(listed.Units) == 0
	return w.Model.UnitStays(pass.AccountingEndpoint) || unlisted && (w.Retirement.Record.Alone || w.Unit.Compute.NoSlurmdbd)
}

// hasRestored tells this unit's state from what an earlier unit has left on the machine.
func (o *Observer) hasRestored() bool {
	place, _ := state.PlaceFile.Load(o.host)
	return place.Self.Unit == o.unit.Name() && !place.Retired
}

// heir goes by goal-state, since a unit that is leaving sees its peers depart.
func (o *Observer) heir(ctx context.Context, w *pass.World) string {
	relation, err := o.unit.Relation(ctx, pass.PeerEndpoint)
	if err != nil {
		return ""
	}
	for _, unit := range slices.Sorted(maps.Keys(w.Model.Goal.Units)) {
		if w.Model.Goal.Units[unit].Dying() {
			continue
		}
		bag, _ := relation.UnitData(ctx, unit)
		var announced pass.PeerUnit
		_ = decode(bag, pass.PeerVersion, &announced)
		if announced.RestoredState != "" && announced.RestoredState == state.LocalJobsDigest(o.host) {
			return unit
		}
	}
	return ""
}

// hasArchiveOf reports whether a last backup was written whole. Its record is written first.
func (o *Observer) hasArchiveOf(last backup.Manifest) bool {
	paths, _ := backup.List(o.host, last.Daemon)
	return slices.ContainsFunc(paths, func(path string) bool {
		manifest, err := backup.ReadManifest(o.host, path)
		return err == nil && manifest.Stopped.Equal(last.Stopped)
	})
}
