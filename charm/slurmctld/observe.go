package slurmctld

import (
	"cmp"
	"context"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/accounts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/allocations"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/diskspace"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/history"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/install"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/scaling"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// depth is how much is read. An urgent drain must not wait for a large cluster to be read.
type depth int

// Each depth includes the one before it.
const (
	toDisk depth = iota
	toModel
	toSlurm
)

// observer has each subject read its facts, in an order that matters.
type observer struct {
	facts
	juju *juju.Unit
	host host.Host
}

func newObserver(unit *juju.Unit) *observer {
	self := model.Unit{Name: unit.Name(), App: unit.App(), MachineID: unit.MachineID(), ModelUUID: unit.ModelUUID()}
	return &observer{facts: facts{unit: self}, juju: unit, host: unit.Host()}
}

// observeHook reads all that a pass goes by.
func observeHook(ctx context.Context, unit *juju.Unit, earlier progress) *facts {
	o := newObserver(unit)
	o.earlier = earlier
	o.leaving, _ = unit.TearingDown(ctx)
	if o.leaving {
		o.readRemoval(ctx)
	} else {
		o.read(ctx, toSlurm)
		o.readAccounts(ctx, false)
	}
	o.now = o.host.Clock.Now()
	// Otherwise each pass would keep the facts of all before it in memory.
	o.earlier.last = nil
	return &o.facts
}

// observeAction reads what an action goes by.
func observeAction(ctx context.Context, unit *juju.Unit, needed depth) *facts {
	o := newObserver(unit)
	o.isAction = true
	o.read(ctx, needed)
	o.now = o.host.Clock.Now()
	return &o.facts
}

// observePlan reads what the next pass would. With preview, it reads the accounting database even if that pass would not.
func observePlan(ctx context.Context, unit *juju.Unit, preview bool) *facts {
	o := newObserver(unit)
	o.isAction = true
	o.read(ctx, toSlurm)
	o.readAccounts(ctx, preview)
	o.now = o.host.Clock.Now()
	return &o.facts
}

func (o *observer) read(ctx context.Context, needed depth) {
	if upgraded := upgrade.Progress(o.host, packages.Slurmctld); upgraded.Stopped {
		o.stoppedForUpgrade = upgrade.StoppedStatus(upgraded)
	}
	if o.stoppedForUpgrade != nil && !o.isAction {
		return
	}
	if complete := o.readUnit(ctx); !complete {
		return
	}
	o.target = failover.ObserveTarget(ctx, o.juju, o.options.StateDirectory, o.storage.Place)
	o.monitored = metrics.IsMonitored(ctx, o.juju)
	o.mail = mail.Observe(ctx, o.juju, o.options.EmailFromName)
	switch {
	case needed == toDisk:
		o.readDisk(ctx)
	case o.secrets.Auth.Key == "":
		o.model = model.Observe(ctx, o.juju)
	case needed == toModel || !o.plansCluster() || o.storage.IsLost():
		o.model = model.Observe(ctx, o.juju)
		o.readDisk(ctx)
	default:
		o.readDisk(ctx)
		o.readCluster(ctx)
	}
	if o.storage.Place.StoppedForGood {
		o.removal.Successor = removal.ObserveSuccessor(ctx, o.juju, o.model.Goal)
	}
	o.backups = backups.Observe(o.host, o.unit.Name, o.storage)
}

// readUnit reads what the role follows from. It stops at the first failure that would make the rest meaningless.
func (o *observer) readUnit(ctx context.Context) (complete bool) {
	o.unitErr = o.juju.Config(ctx, &o.options)
	if o.unitErr != nil {
		return false
	}
	o.packages = install.Observe(ctx, o.host, o.options.PackageSource)
	if o.packages.Version == "" {
		return false
	}
	o.unit.Leader, o.unitErr = o.juju.IsLeader(ctx)
	if o.unitErr != nil {
		return false
	}
	o.peers = peers.Observe(ctx, o.juju)
	if o.peers.Err != nil {
		return false
	}
	if o.unit.Leader {
		o.peers.ObserveOthers(ctx, o.juju)
	}
	o.secrets = keys.Observe(ctx, o.juju, o.unit.Leader)
	o.unitErr = o.juju.State(ctx, &o.unitState)
	o.storage = state.ReadStorage(o.host, o.unit.Name, o.peers.Directory)
	return o.storage.Err == nil
}

func (o *observer) readDisk(ctx context.Context) {
	o.disk = state.ReadDisk(o.host, o.storage, o.isPrimary())
	selfErr := o.readSelf(ctx)
	keyFile, keyErr := keys.ObserveFile(ctx, o.host, o.secrets, o.packages.Version)
	o.keyFile = keyFile
	if o.storage.IsLost() {
		return
	}
	store := state.Open(o.host, o.storage.Location())
	o.restoredState = failover.ObserveRestoredState(o.host, o.forFailover(), o.disk.Saved)
	if o.isPrimary() {
		o.nextJobID, _ = store.SavedNextJobID()
	}
	var scalingErr error
	if o.plansCluster() && o.disk.Err == nil {
		o.disk.ReadRecords(store, o.juju.Log())
		o.scaling, scalingErr = scaling.Stored.Load(store)
		o.history = fact.From(history.Read(store))
	}
	o.disk.Err = cmp.Or(selfErr, keyErr, o.disk.Err, scalingErr)
}

func (o *observer) readSelf(ctx context.Context) (err error) {
	o.self.SharedDir = o.storage.Place.Directory
	if last := o.earlier.last; last != nil && last.self.Address != "" && last.packages.Version == o.packages.Version {
		o.self.Host = last.self.Host
	} else {
		o.self.Host, err = failover.ObserveSelf(ctx, o.juju, o.packages.Version, o.disk.Conf)
	}
	o.formerIPv4 = config.ObserveFormerIPv4(o.host, o.self.Host, o.disk.Conf)
	return err
}

// readCluster reads Slurm before goal-state. Otherwise a unit could begin to leave and drain its node in
// between, and that drain would look like one whose cause has passed.
func (o *observer) readCluster(ctx context.Context) {
	o.slurm = live.Observe(ctx, o.host)
	o.readModel(ctx)
	if nodes.NeedsReservations(&o.model, &o.slurm, o.disk.Ledger.Ledger) {
		o.slurm = o.slurm.WithReservations(ctx, o.host)
	}
	sweep := !o.isAction && o.earlier.pass.IsFirst()
	o.slurm.Probes = nodes.Probe(ctx, o.host, &o.slurm, &o.disk, sweep)
	o.slurm.Defined = o.disk.Conf.Layout
	if o.disk.Err != nil {
		return
	}
	store := state.Open(o.host, o.storage.Location())
	o.checks = config.Observe(ctx, o.host, store, o.forConfig(), o.earlierDatabase())
	o.space = diskspace.Observe(store, o.checks.Database.Backlog)
	if o.slurm.Known {
		o.readEvidence(ctx)
	}
	o.stepmgr = keys.ObserveStepmgr(ctx, o.host, o.secrets, &o.slurm, o.disk.Conf.Globals)
}

// readModel reuses the previous pass's model, since goal-state takes seconds in a large cluster. It reads again if a node has
// begun to leave since, or if that pass was slow: it installed packages, or waited for a silent Slurm.
func (o *observer) readModel(ctx context.Context) {
	last := o.earlier.last
	isRecent := last != nil && last.slurm.Known && last.packages.UpToDate && last.model.Err == nil
	if isRecent && !nodes.ShowsNewDeparture(&last.model, o.slurm.Nodes) {
		o.model = last.model
		return
	}
	o.model = model.Observe(ctx, o.juju)
	nodes.Define(ctx, o.host, o.model.Compute, o.disk.Conf.Layout)
}

func (o *observer) earlierDatabase() config.Database {
	if last := o.earlier.last; last != nil && last.slurm.Known {
		return last.checks.Database
	}
	return config.Database{}
}

func (o *observer) readEvidence(ctx context.Context) {
	good := o.disk.LastGood()
	o.evidence = history.ObserveLog(o.host, o.snapshot(), &o.slurm, good.LogFile())
	// While records are on their way, the database may show a job as unfinished that slurmctld has rightly forgotten.
	if !o.isAction && good.Accounting != "" && o.checks.Database.Backlog == 0 {
		o.evidence.ObserveRunaways(ctx, o.juju, o.snapshot())
	}
}

func (o *observer) readAccounts(ctx context.Context, preview bool) {
	if o.whyNoCluster() != nil || o.storage.IsLost() || o.disk.Err != nil {
		return
	}
	store := state.Open(o.host, o.storage.Location())
	allocationsAsk := func() bool {
		o.balances = allocations.Load(o.host, store)
		return o.balances.WantsCheck(o.slurm.Jobs)
	}
	reading := accounts.Observe(ctx, o.host, store, o.aroundAccounts(), accounts.Asks{Preview: preview, Allocations: allocationsAsk})
	o.accounts = fact.Known(reading)
	if !reading.IsDue {
		return
	}
	if snapshot, err := reading.Check.Snapshot.Get(); err == nil {
		o.allocations = fact.Known(allocations.Observe(ctx, o.host, store, reading.Check.Tree, snapshot.Database))
	}
}

// readRemoval reads what a unit that is being removed goes by. What it cannot read only makes it wait.
func (o *observer) readRemoval(ctx context.Context) {
	o.storage = state.ReadStorage(o.host, o.unit.Name, "")
	_ = o.juju.Config(ctx, &o.options)
	o.removal = removal.ObserveProgress(ctx, o.host, o.unit)
	if o.removal.IsDecided() {
		return
	}
	o.removal.ObserveMachine(ctx, o.juju, o.storage.Place)
	o.peers = peers.Observe(ctx, o.juju)
	// Juju 3 can begin the removal with the end of the peer relation. Without shared storage, only the primary runs slurmctld.
	if o.peers.Primary == "" && o.removal.RunsDaemon && !o.storage.IsShared() {
		o.peers.Primary = o.unit.Name
	}
	o.model.Goal.GoalState, o.model.Goal.Err = o.juju.RefreshGoalState(ctx)
	if o.storage.IsLost() {
		return
	}
	o.backups = backups.Observe(o.host, o.unit.Name, o.storage)
	o.slurm = o.removal.ObserveQueue(ctx, o.juju, o.storage, o.model.Goal, o.isPrimary())
}
