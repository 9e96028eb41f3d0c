package slurmd

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	sharedhold "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/identity"
	"github.com/muster-hpc/muster/charm/slurmd/internal/joining"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// serve is the pass of a related unit. It runs slurmd for the controller, and publishes the node.
func (p *pass) serve(ctx context.Context, relation *juju.Relation) error {
	n, err := p.prepareNode(ctx)
	if err != nil {
		return err
	}
	if err := hold.ForgetAllocation(p.host); err != nil {
		return err
	}
	controller, controllerErr := readController(ctx, relation)
	n.Address, err = daemon.Address(ctx, relation, controller.Controllers)
	if err != nil {
		return err
	}
	if _, err := nodeconf.Define(n.Node); err != nil {
		return err
	}
	p.state.NodeName = p.name.Node
	// Keep publishing the keys that slurmd last loaded, until it has loaded others.
	n.Keys, err = p.publishedKeys(ctx, relation)
	if err != nil {
		return err
	}

	// The node is published even if slurmd cannot start.
	startErr := controllerErr
	if startErr == nil {
		p.statuses.AddError(hosts.Ensure(ctx, p.host, controller.SubmitHosts, hosts.IfUnknown))
		startErr = p.runSlurmd(ctx, controller, &n)
	}
	if err := p.publish(ctx, relation, n.Node); err != nil {
		return err
	}
	if startErr != nil {
		return startErr
	}
	return p.reportNode(ctx, relation, n)
}

func readController(ctx context.Context, relation *juju.Relation) (slurmd.Controller, error) {
	var controller slurmd.Controller
	err := daemon.ReadAppData(ctx, relation, &controller)
	if controller.Version > slurmd.Version {
		err = juju.Blocked("%s runs a newer release of Muster; refresh this application", relation.App)
	}
	return controller, err
}

func (p *pass) publishedKeys(ctx context.Context, relation *juju.Relation) (string, error) {
	bag, err := relation.UnitData(ctx, p.unit.Name())
	if err != nil {
		return "", err
	}
	var published slurmd.Node
	// A fault in another key does not matter, since the unit is about to replace them all.
	_ = bag.Decode(&published)
	return published.Keys, nil
}

func (p *pass) publish(ctx context.Context, relation *juju.Relation, n slurmd.Node) error {
	if err := relation.SetUnitData(ctx, n.Versioned()); err != nil {
		return err
	}
	if leader, err := p.unit.IsLeader(ctx); !leader {
		return err
	}
	return relation.SetAppData(ctx, p.options.partition.Versioned())
}

// runSlurmd sets slurmd up. On success it sets n.Keys and n.running.
func (p *pass) runSlurmd(ctx context.Context, controller slurmd.Controller, n *node) error {
	service := local.Slurmd(p.host)
	servers, err := daemon.ConfServer(controller.Controllers)
	if err != nil {
		return err
	}
	// A wrong version or a missing check prevents only the first start. Stopping slurmd later would cost its jobs.
	unfit := p.checkFitness(n.SlurmVersion, controller.SlurmVersion)
	if unfit != nil && !service.Managed() {
		return unfit
	}
	p.statuses.AddError(unfit)

	keyFile, keys, err := daemon.AuthFile(ctx, p.unit, controller.AuthSecretID, n.SlurmVersion)
	if err != nil {
		return err
	}
	next := daemon.Served{Node: n.Name, Cluster: controller.AuthSecretID, Server: controller.Controllers[0]}
	if n.ByHostname {
		next.Unit = p.unit.Name()
	}
	if err := p.hold().TakeOver(ctx, next); err != nil {
		return err
	}
	registration := identity.Registration{
		Node:       n.Name,
		Address:    n.Address,
		Servers:    servers,
		MayClash:   n.ByHostname || controller.NamesMayClash,
		KeysChange: keys != n.Keys,
	}
	if err := identity.Claim(ctx, p.host, registration); err != nil {
		return err
	}
	state, err := service.Ensure(ctx, local.SlurmdSpec(n.Name, servers, keyFile))
	if err != nil {
		return err
	}
	p.statuses.AddError(sharedhold.Promise(p.unit, service.Name))
	n.Keys = keys
	n.running = state.Running()
	return nil
}

func (p *pass) checkFitness(ownVersion, controllerVersion string) error {
	if err := daemon.CheckVersions(ownVersion, controllerVersion); err != nil {
		return err
	}
	if p.options.commandMissing {
		return juju.Blocked("health-check-command: slurmd does not start without a usable one; give a command, or reset the option")
	}
	return nil
}

// reportNode adds the statuses of a unit whose slurmd has been set up.
func (p *pass) reportNode(ctx context.Context, relation *juju.Relation, n node) error {
	unhealthy := n.Health == slurmd.Unhealthy
	facts := joining.Facts{
		Unit: p.unit.Name(),
		Node: joining.Node{
			Name:       n.Name,
			Parameters: n.Parameters,
			Excess:     n.definition.Excess,
			RealMemory: n.definition.RealMemory(),
			CPUs:       n.definition.CPUs(),
			Wanted:     p.state.Configured && !unhealthy,
			SiteOnly:   p.options.partition.None,
		},
		Fingerprint:  fmt.Sprintf("%s %s %s %s", n.Instance, relation, n.Address, n.Parameters),
		Running:      n.running,
		Admitted:     n.checks.Admitted,
		HealthDetail: n.HealthDetail,
	}
	standing, err := joining.Track(ctx, p.host, facts, &p.statuses)
	if err != nil {
		return err
	}
	p.watched = standing.Watched
	if unhealthy {
		p.statuses.AddError(daemon.Published(juju.Blocked("unhealthy: %s", n.HealthDetail)))
	}
	if !p.state.Configured {
		isNew := juju.Blocked("new node: when the machine is ready for jobs, run `juju run %s node-configured`", p.unit.Name())
		p.statuses.AddError(daemon.Published(isNew))
	}
	p.statuses.Add(n.checks.UndecidedStatus())
	p.statuses.AddError(standing.Save(p.host))
	p.statuses.Add(n.definition.ReadyStatus(n.Name))
	return nil
}

// serveNobody is the pass of a unit that has no controller. The machine is kept ready for one.
func (p *pass) serveNobody(ctx context.Context) error {
	if _, err := p.prepareNode(ctx); err != nil {
		return err
	}
	return p.hold().WithoutController(ctx)
}

// waitForJuju is the pass of a unit that could not read its relation. It does only what needs no relation.
func (p *pass) waitForJuju(ctx context.Context, relationErr error) error {
	if _, err := p.prepareMachine(ctx); err != nil {
		return err
	}
	return relationErr
}
