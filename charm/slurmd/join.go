package slurmd

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// node is all that the unit knows of itself.
type node struct {
	slurmd.Node
	definition decide.Definition
	checks     decide.Health
}

// describe looks at the machine. It needs no controller.
func (w *worker) describe(ctx context.Context, version string) (node, error) {
	h := w.unit.Host()
	n := node{Node: slurmd.Node{
		Name: w.name, ByHostname: w.namedByHostname(), Overrides: w.state.Overrides, Instance: w.state.Instance, SlurmVersion: version,
		Container: machine.IsContainer(h), Configured: w.state.Configured, Launches: true,
	}}
	var err error
	if n.Hostname, err = machine.Hostname(h); err != nil {
		return n, err
	}
	if n.definition, err = w.define(ctx); err != nil {
		return n, err
	}
	if n.Parameters, err = n.definition.Params.Line(); err != nil {
		return n, err
	}
	if err := w.installChecks(n.definition); err != nil {
		return n, err
	}
	if n.checks, err = health.Refresh(ctx, h); err != nil {
		return n, err
	}
	n.Gres, n.Health, n.HealthDetail = n.definition.Gres, n.checks.Verdict(), n.checks.Detail()
	if n.definition.Lost != "" {
		n.Health, n.HealthDetail = slurmd.Unhealthy, "lost hardware: "+n.definition.Lost
		w.note(w.lostHardware(n.definition.Lost))
	}
	return n, nil
}

// join runs slurmd for the related controller, and publishes the node.
func (w *worker) join(ctx context.Context, relation *juju.Relation, n node) (err error) {
	if err := forgetAllocation(w.unit.Host()); err != nil {
		return err
	}
	controller, controllerErr := readController(ctx, relation)
	if n.Address, err = daemon.Address(ctx, relation, controller.Controllers); err != nil {
		return err
	}
	if _, err := settings.Define(n.Node); err != nil {
		return err
	}
	w.state.NodeName = w.name
	// Keep publishing the keys that slurmd last loaded, until it has loaded others.
	published, err := relation.UnitData(ctx, w.unit.Name())
	if err != nil {
		return err
	}
	var before slurmd.Node
	_ = published.Decode(&before)
	n.Keys = before.Keys

	running, startErr := false, controllerErr
	if startErr == nil {
		w.note(hosts.Ensure(ctx, w.unit.Host(), controller.SubmitHosts, hosts.IfUnknown))
		running, startErr = w.runDaemon(ctx, controller, &n)
	}
	if err := w.publish(ctx, relation, n.Node); err != nil {
		return err
	}
	if startErr != nil {
		return startErr
	}
	return w.nodeStatus(ctx, relation, n, running)
}

func (w *worker) publish(ctx context.Context, relation *juju.Relation, n slurmd.Node) error {
	if err := relation.SetUnitData(ctx, n.Versioned()); err != nil {
		return err
	}
	if leader, err := w.unit.IsLeader(ctx); !leader {
		return err
	}
	return relation.SetAppData(ctx, w.options.partition.Versioned())
}

func (w *worker) runDaemon(ctx context.Context, controller slurmd.Controller, n *node) (running bool, err error) {
	servers, err := daemon.ConfServer(controller.Controllers)
	if err != nil {
		return false, err
	}
	// A wrong version or a missing check keeps slurmd from its first start. One that runs is not stopped, which would cost its jobs.
	unfit := daemon.CheckVersions(n.SlurmVersion, controller.SlurmVersion)
	if unfit == nil && w.options.commandMissing {
		unfit = juju.Blocked("health-check-command: slurmd does not start without a usable one; give a command, or reset the option")
	}
	if unfit != nil && !w.daemon.Managed() {
		return false, unfit
	}
	w.note(unfit)

	key, keys, err := daemon.AuthFile(ctx, w.unit, controller.AuthSecretID, n.SlurmVersion)
	if err != nil {
		return false, err
	}
	server := controller.Controllers[0]
	next := daemon.Served{Node: w.name, Cluster: controller.AuthSecretID, Server: server}
	if n.ByHostname {
		next.Unit = w.unit.Name()
	}
	if err := w.takeOver(ctx, next); err != nil {
		return false, err
	}
	if err := w.claimName(ctx, controller, n, servers, keys != n.Keys); err != nil {
		return false, err
	}
	state, err := w.daemon.Ensure(ctx, daemonSpec(w.name, servers, key))
	if err != nil {
		return false, err
	}
	w.note(hold.Promise(w.unit, w.daemon.Name))
	n.Keys = keys
	return state.Running(), nil
}

func daemonSpec(node, servers string, keys ...host.File) systemd.Spec {
	return systemd.Spec{
		Command:  fmt.Sprintf("/usr/sbin/slurmd --systemd -N %s --conf-server %s", node, servers),
		Settings: []string{forgetFailedScope, "ExecStartPre=" + settings.HealthCheckProgram + " " + gateArgument, daemon.KillLeftovers("slurmd", claim.ProbeFlag)},
		Reload:   keys, ReloadBy: daemon.Reload,
	}
}

func readController(ctx context.Context, relation *juju.Relation) (slurmd.Controller, error) {
	var controller slurmd.Controller
	err := daemon.ReadAppData(ctx, relation, &controller)
	if controller.Version > slurmd.Version {
		err = juju.Blocked("%s runs a newer release of Muster; refresh this application", relation.App)
	}
	return controller, err
}

// On a busy machine slurmd can give up waiting for the systemd scope of its jobs. The scope then stays
// failed, and its name keeps every later start from making another.
const forgetFailedScope = "ExecStartPre=-/usr/bin/systemctl reset-failed *slurmstepd.scope"
