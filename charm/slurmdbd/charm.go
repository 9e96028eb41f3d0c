// Package slurmdbd is the charm of the accounting daemon.
package slurmdbd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

const daemonName, port = "slurmdbd", 6819

type config struct {
	Parameters    string `juju:"slurmdbd-conf-parameters"`
	DatabaseName  string `juju:"database-name"`
	PackageSource string `juju:"package-source"`
}

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("create-backup", createBackup).ReadOnly(), backup.ListAction(daemonName), juju.NewAction("restore", restore),
		upgrade.Action(packages.Slurmdbd, newKeeper),
	}
}

// accountant is one pass over one unit.
type accountant struct {
	unit    *juju.Unit
	daemon  systemd.Service
	config  config
	shared  *shared
	version string
	// address is where the controller reaches this unit.
	address string
	// primary is the address of the first slurmdbd, on the unit that is its backup.
	primary string
}

func newAccountant(unit *juju.Unit) accountant {
	return accountant{unit: unit, daemon: systemd.Service{Host: unit.Host(), Name: daemonName}}
}

func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	a := newAccountant(unit)
	var findings error
	a.shared, findings = readShared(ctx, unit)
	if daemon.TearingDown(ctx, unit) {
		return a.leave(ctx)
	}
	if findings == nil {
		findings = a.setUp(ctx)
	}
	result, err := daemon.Result(ctx, unit, findings)
	// Juju 4 fires no hook when another unit goes, and this one may have to take its place.
	if goal, _ := unit.GoalState(ctx); len(goal.Units) > 1 && result.RequeueAfter == 0 {
		result.RequeueAfter = time.Minute
	}
	var problem string
	if a.mayHold() {
		result.Status = daemon.NeverBlocked(result.Status)
		problem = daemon.Problem(findings)
	}
	daemon.Report(ctx, unit, juju.Bag{"muster-problem": problem})
	return result, err
}

func (a accountant) setUp(ctx context.Context) error {
	err := errors.Join(a.unit.Config(ctx, &a.config), daemon.Accounting.Claim(a.unit))
	if err != nil {
		return err
	}
	if err := a.followRecord(ctx); err != nil {
		return err
	}
	if err := a.whyLeftAlone(ctx); err != nil {
		return err
	}
	a.version, err = daemon.Install(ctx, a.unit, packages.Slurmdbd, a.config.PackageSource)
	if a.version == "" {
		return err
	}
	a.unit.SetPorts(juju.TCP(port))
	return errors.Join(err, a.serve(ctx), a.nameProblem())
}

func (a accountant) serve(ctx context.Context) error {
	relation, err := a.unit.OptionalRelation(ctx, daemon.Endpoint)
	if err != nil {
		return err
	}
	database, err := a.unit.OptionalRelation(ctx, databaseEndpoint)
	if err != nil {
		return err
	}
	hosts, err := readHosts(ctx, a.unit)
	if err != nil {
		return err
	}
	if err := errors.Join(hosts.publish(ctx, relation), a.chooseName(ctx, database, hosts)); err != nil {
		return err
	}
	if !hosts.includes(a.unit.Name()) {
		return errors.Join(a.stop(ctx, relation), juju.Active("standing by; %s runs slurmdbd, and %s is its backup host", hosts.primary.unit, hosts.backup.unit))
	}
	if database == nil {
		// The address stays published, so the controller keeps its records until there is a database again.
		return errors.Join(a.stop(ctx, relation), daemon.Unrelated(a.unit, databaseEndpoint, "mysql"))
	}
	store, err := a.readStorage(ctx, database)
	if err == nil {
		err = a.finishRestore(ctx, store, hosts)
	}
	if relation == nil {
		// A running slurmdbd is left to take the controller's last records.
		return errors.Join(daemon.Unrelated(a.unit, daemon.Endpoint, "slurmctld"), err)
	} else if err != nil {
		return err
	}
	if err := a.awaitOthersWork(hosts); err != nil {
		return err
	}
	return a.join(ctx, relation, store, hosts)
}

func (a accountant) join(ctx context.Context, relation *juju.Relation, store storage, hosts hosts) error {
	isBackup := hosts.backup.unit == a.unit.Name()
	if isBackup && hosts.primary.Address == "" {
		return juju.Waiting("waiting for %s to start slurmdbd", hosts.primary.unit)
	} else if isBackup {
		a.primary = hosts.primary.Address
	}
	address, err := daemon.Address(ctx, relation, nil)
	if err != nil {
		return err
	}
	keys, err := a.readKeys(ctx, relation)
	if err != nil {
		return err
	}
	if err := a.checkRelease(keys.controllerVersion, hosts); err != nil {
		return err
	}
	if err := a.backUpUnknown(ctx, store); err != nil {
		return err
	}
	a.address = address
	outcome, err := a.run(ctx, store, keys)
	if err != nil {
		return err
	}
	if err := daemon.Acknowledge(ctx, relation, keys.state); err != nil {
		return err
	}
	if !outcome.listening {
		return errors.Join(outcome.refusal, daemon.NotRunning(ctx, a.daemon))
	}
	if !isBackup {
		if err := a.noteServed(ctx); err != nil {
			return err
		}
	}
	// slurmctld cannot turn accounting on until slurmdbd answers.
	if err := hosts.announce(ctx, relation, peer{Version: peerVersion, Address: address, SlurmVersion: a.version, Restored: a.shared.Restored}); err != nil {
		return err
	}
	if isBackup {
		return errors.Join(outcome.refusal, juju.Active("backup host; it takes over while %s is down", hosts.primary.unit))
	}
	return errors.Join(outcome.refusal, a.checkDatabase(ctx, store))
}

// stop also withdraws the acknowledgement, so that no key rotation waits for this unit.
func (a accountant) stop(ctx context.Context, relation *juju.Relation) error {
	if err := errors.Join(daemon.Retire(ctx, a.daemon), a.removeSettings()); err != nil || relation == nil {
		return err
	}
	return daemon.Acknowledge(ctx, relation, "")
}
