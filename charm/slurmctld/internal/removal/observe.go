package removal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Facts is what a unit knows of its own removal. What it cannot read only makes it wait.
type Facts struct {
	// Record is the zero value until the first hook of the removal has saved it.
	Record Record
	// StillServes is set if the charm has not stopped slurmctld since it found the queue empty.
	StillServes bool
	// RunsDaemon is set while slurmctld is set up here.
	RunsDaemon bool
	// HasJobState is set if the unit's store has saved jobs, or cannot be read.
	HasJobState bool
	// Restored is set if a backup was restored here, and slurmctld has yet to be set up for it.
	Restored bool
	// BackedUp is set if slurmctld was stopped for its last backup, and BackupMissing if that archive is not on the machine.
	BackedUp, BackupMissing bool
	// Halfway is set if an upgrade has stopped slurmctld, and a start could convert the state.
	Halfway bool
	// StateVersion is the version of the Slurm whose state this unit has.
	StateVersion string
	// DiesAtOnce is set if Juju marks every unit of a destroyed model as dying in one step, as Juju 4 does.
	DiesAtOnce bool
	// Released is set if an operator has made the drop-queue file since the removal began.
	Released bool
	// Backlog counts the accounting records that slurmctld has yet to deliver to a slurmdbd that stays.
	Backlog fact.Of[int]
	// Successor is another unit that has restored the very state which lies on this machine.
	Successor  string
	Neighbours Neighbours
}

// ObserveProgress reads the record. Nothing more is needed once [Facts.IsDecided].
func ObserveProgress(ctx context.Context, h host.Host, self model.Unit) Facts {
	f := Facts{Record: readRecord(h, self.Instance()), Backlog: fact.Known(0)}
	slurmctld := state.Slurmctld(h)
	if f.Record.Cleared && f.Record.QueueWasEmpty && slurmctld.Managed() {
		unitState, err := slurmctld.State(ctx)
		// The charm's own stop disables the service first.
		f.StillServes = err != nil || !unitState.Stopped() || unitState.Enabled
	}
	return f
}

// ObserveMachine reads what the unit has on its machine.
func (f *Facts) ObserveMachine(ctx context.Context, unit *juju.Unit, place state.Place) {
	h := unit.Host()
	f.RunsDaemon = state.Slurmctld(h).Managed()
	last, _ := state.LastBackupFile.Load(h)
	f.BackedUp = last.Unit == unit.Name()
	f.BackupMissing = f.BackedUp && !hasArchiveOf(h, last)
	f.observeUpgrade(ctx, h, place)
	f.DiesAtOnce = !strings.HasPrefix(unit.JujuVersion(), "3.")
	f.Released = f.Record.Instance != "" && machine.Exists(h, service.DropQueuePath)
	_ = unit.State(ctx, &f.Neighbours)
}

// hasArchiveOf reports whether a last backup was written whole. Its record is written first.
func hasArchiveOf(h host.Host, last backup.Manifest) bool {
	archives, _ := backup.List(h, last.Daemon)
	return slices.ContainsFunc(archives, func(archive string) bool {
		manifest, err := backup.ReadManifest(h, archive)
		return err == nil && manifest.Stopped.Equal(last.Stopped)
	})
}

// observeUpgrade finds where an upgrade has left the unit. No upgrade can go on once the unit is being removed.
func (f *Facts) observeUpgrade(ctx context.Context, h host.Host, place state.Place) {
	f.StateVersion = place.Self.SlurmVersion
	progress := upgrade.Progress(h, packages.Slurmctld)
	if !progress.Stopped {
		return
	}
	installed, _ := packages.Slurmctld.Version(ctx, h)
	f.Halfway = upgrade.Halfway(progress, installed)
	if !progress.Ran {
		f.StateVersion = progress.From
	}
}

// ObserveQueue reads the saved state, and asks slurmctld if this unit's is the one in control.
func (f *Facts) ObserveQueue(ctx context.Context, unit *juju.Unit, storage state.Storage, goal model.Goal, isPrimary bool) live.Slurm {
	h := unit.Host()
	saved, err := state.Open(h, storage.Location()).ReadSaved()
	f.HasJobState = saved.HasJobs || err != nil
	f.Restored = !f.RunsDaemon && !storage.IsShared() && f.HasJobState && state.HasRestoredState(h, unit.Name())
	switch {
	case !f.RunsDaemon || storage.Place.StoppedForGood:
		f.Successor = ObserveSuccessor(ctx, unit, goal)
		return live.Slurm{Err: live.ErrNotRunning}
	case storage.IsShared() && !isPrimary:
		return live.Unanswered(ctx, h, errors.New("another controller is in control"))
	}
	reading := live.Observe(ctx, h)
	if reading.Known && accountingStays(*f, goal) {
		f.Backlog = fact.From(slurm.NewClient(h).AccountingBacklog(ctx))
	}
	return reading
}

// ObserveSuccessor finds a unit that has restored this machine's state. It goes by goal-state, since a
// unit that is leaving sees all its peers depart.
func ObserveSuccessor(ctx context.Context, unit *juju.Unit, goal model.Goal) string {
	relation, err := unit.Relation(ctx, peers.Endpoint)
	if err != nil {
		return ""
	}
	for _, other := range goal.StayingControllers() {
		bag, _ := relation.UnitData(ctx, other)
		var announced peers.Announcement
		_ = model.Decode(bag, peers.Version, &announced)
		if announced.RestoredState != "" && announced.RestoredState == state.LocalJobsDigest(unit.Host()) {
			return other
		}
	}
	return ""
}
