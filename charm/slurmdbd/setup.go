package slurmdbd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/juju"
)

// setUp installs slurmdbd and runs it, as far as the relations allow.
func (p pass) setUp(ctx context.Context) {
	configErr := p.unit.Config(ctx, &p.config)
	claimErr := daemon.Accounting.Claim(p.unit)
	if configErr != nil || claimErr != nil {
		p.statuses.AddError(configErr, claimErr)
		return
	}
	if err := p.followRecord(ctx); err != nil {
		p.statuses.AddError(err)
		return
	}
	if err := p.whyLeftAlone(ctx); err != nil {
		p.statuses.AddError(err)
		return
	}
	version, err := daemon.Install(ctx, p.unit, packages.Slurmdbd, p.config.PackageSource)
	p.statuses.AddError(err)
	if version == "" {
		return
	}
	p.version = version
	p.unit.SetPorts(juju.TCP(port))
	err = p.serve(ctx)
	p.statuses.AddError(err, p.nameProblem())
}

// serve starts or stops slurmdbd. Its error is what kept the unit from getting further.
func (p pass) serve(ctx context.Context) error {
	relation, err := p.unit.OptionalRelation(ctx, daemon.Endpoint)
	if err != nil {
		return err
	}
	database, err := p.unit.OptionalRelation(ctx, databaseEndpoint)
	if err != nil {
		return err
	}
	hosts, err := readHosts(ctx, p.unit)
	if err != nil {
		return err
	}
	if err := hosts.publish(ctx, relation); err != nil {
		return err
	}
	if err := p.followOptions(ctx, hosts); err != nil {
		return err
	}
	if err := p.chooseName(ctx, database, hosts); err != nil {
		return err
	}
	// slurmdbd keeps trying a database that is down, and must follow the keys meanwhile.
	serverErr := p.followLocalServer(ctx, hosts)
	credentialsErr := p.followCredentials(ctx)
	p.statuses.AddError(serverErr, credentialsErr)
	if status := p.whyNotServed(hosts); status.Kind != "" {
		p.statuses.Add(status)
		return p.stop(ctx, relation)
	}
	if !hosts.includes(p.unit.Name()) {
		p.statuses.Add(juju.Active("standing by; %s runs slurmdbd, and %s is its backup host", hosts.primary.unit, hosts.standby.unit))
		return p.stop(ctx, relation)
	}
	if database == nil && p.shared.Source == fromRelation {
		// The address stays published, so the controller keeps its records until there is a database again.
		err := p.stop(ctx, relation)
		return errors.Join(err, p.needsDatabase())
	}
	store, err := p.storageInForce(ctx)
	if err == nil {
		err = p.finishRestore(ctx, store, hosts)
	}
	if relation == nil {
		// A running slurmdbd is left to take the controller's last records.
		return errors.Join(daemon.Unrelated(p.unit, daemon.Endpoint, "slurmctld"), err)
	}
	if err != nil {
		return err
	}
	if err := p.awaitOthersWork(hosts); err != nil {
		return err
	}
	return p.join(ctx, relation, store, hosts)
}

// needsDatabase is the status without a related database. It warns before another is related, since slurmdbd then starts there unasked.
func (p pass) needsDatabase() juju.Status {
	endpoint := p.unit.App() + ":" + databaseEndpoint
	if p.shared.Provider != "" && !p.shared.Empty {
		return juju.Blocked("needs a database: its records are in %[1]s, so run `juju integrate %[2]s %[1]s`; any other starts without them, "+
			"and never records the jobs that are queued now", p.shared.Provider, endpoint)
	}
	return juju.Blocked("needs a database: run `juju config %s database=local`, or `juju integrate %s mysql`", p.unit.App(), endpoint)
}

// join runs slurmdbd for a controller, and announces it once it listens.
func (p pass) join(ctx context.Context, relation *juju.Relation, store storage, hosts hosts) error {
	isStandby := hosts.standby.unit == p.unit.Name()
	// A standby takes over from a primary that has not started, and would convert tables that have no backup yet.
	isUnserved := p.shared.SlurmVersion == "" && !p.daemon.Managed()
	if isStandby && (hosts.primary.Address == "" || isUnserved) {
		return juju.Waiting("waiting for %s to start slurmdbd", hosts.primary.unit)
	}
	if isStandby {
		p.primary = hosts.primary.Address
	}
	address, err := daemon.Address(ctx, relation, nil)
	if err != nil {
		return err
	}
	cluster, err := p.readKeys(ctx, relation)
	if err != nil {
		return err
	}
	if err := p.checkRelease(cluster.controllerVersion, hosts); err != nil {
		return err
	}
	if err := p.backUpUnknown(ctx, store); err != nil {
		return err
	}
	p.address = address
	outcome, err := p.run(ctx, store, cluster)
	if err != nil {
		return err
	}
	if err := daemon.Acknowledge(ctx, relation, cluster.state); err != nil {
		return err
	}
	if !outcome.listening {
		p.statuses.Add(outcome.refusal, daemon.NotRunning(ctx, p.daemon))
		return nil
	}
	if !isStandby {
		if err := p.noteServed(ctx); err != nil {
			return err
		}
	}
	// slurmctld cannot turn accounting on until slurmdbd answers.
	if err := hosts.announce(ctx, relation, peer{Version: peerVersion, Address: address, SlurmVersion: p.version, Restored: p.shared.Restored}); err != nil {
		return err
	}
	if isStandby {
		p.statuses.Add(outcome.refusal, juju.Active("backup host; it takes over while %s is down", hosts.primary.unit))
		return nil
	}
	p.statuses.Add(outcome.refusal, p.databaseStatus(ctx, store))
	return nil
}

// stop retires slurmdbd. It withdraws the acknowledgement of the keys, so that no rotation waits for this unit.
func (p pass) stop(ctx context.Context, relation *juju.Relation) error {
	retireErr := daemon.Retire(ctx, p.daemon)
	removeErr := p.removeSettings()
	if err := errors.Join(retireErr, removeErr); err != nil || relation == nil {
		return err
	}
	return daemon.Acknowledge(ctx, relation, "")
}
