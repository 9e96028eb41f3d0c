package slurmd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

const port = 6818

// node is all that the unit knows of its node. The embedded part is what the unit publishes.
type node struct {
	slurmd.Node
	definition hardware.Definition
	checks     health.State
	// running is set if slurmd is up.
	running bool
}

// prepareMachine installs Slurm and guards the logins. It returns Slurm's version.
func (p *pass) prepareMachine(ctx context.Context) (version string, err error) {
	if err := daemon.ClientSocket.Claim(p.unit); err != nil {
		return "", err
	}
	version, err = daemon.Install(ctx, p.unit, packages.Slurmd, p.options.packageSource)
	if version == "" {
		return "", err
	}
	p.statuses.AddError(err)
	p.unit.SetPorts(juju.TCP(port))
	p.statuses.AddError(p.checkPartition(ctx))
	if p.name.Unusable != nil {
		return "", daemon.Watch(juju.Blocked("%v", p.name.Unusable))
	}
	p.statuses.AddError(logins.Ensure(ctx, p.unit, p.name.Node, p.options.logins))
	if p.options.startInService {
		p.state.Configured = true
	}
	return version, nil
}

// checkPartition only reports a bad partition-config. The controller judges the same text, and keeps the last good one.
func (p *pass) checkPartition(ctx context.Context) error {
	if p.options.partition.None {
		return nil
	}
	_, err := slurmcheck.Reader{Host: p.host}.Partition(ctx, p.unit.App(), p.options.partition.Config)
	if err == nil || errors.Is(err, keyrules.ErrUnchecked) {
		return nil
	}
	return daemon.Published(juju.Blocked("%v", err))
}

// prepareNode does all that needs no controller: it prepares the machine, defines the node, and checks its health.
func (p *pass) prepareNode(ctx context.Context) (node, error) {
	version, err := p.prepareMachine(ctx)
	if err != nil {
		return node{}, err
	}
	n := node{Node: slurmd.Node{
		Name:         p.name.Node,
		ByHostname:   p.name.ByHostname,
		Overrides:    p.state.Overrides,
		Instance:     p.state.Instance,
		SlurmVersion: version,
		Container:    machine.IsContainer(p.host),
		Configured:   p.state.Configured,
		Launches:     true,
	}}
	n.Hostname, err = machine.Hostname(p.host)
	if err != nil {
		return node{}, err
	}

	n.definition, err = p.hardware().Define(ctx)
	if err != nil {
		return node{}, err
	}
	n.Gres = n.definition.Gres
	n.Parameters, err = n.definition.Params.Line()
	if err != nil {
		return node{}, err
	}

	if err := p.installChecks(n.definition); err != nil {
		return node{}, err
	}
	n.checks, err = health.Refresh(ctx, p.host)
	if err != nil {
		return node{}, err
	}
	n.Health = n.checks.Verdict()
	n.HealthDetail = n.checks.Detail()
	if n.definition.Lost != "" {
		n.Health = slurmd.Unhealthy
		n.HealthDetail = "lost hardware: " + n.definition.Lost
		p.statuses.AddError(daemon.Watch(n.definition.LostStatus(p.unit.Name())))
	}
	return n, nil
}

func (p *pass) installChecks(defined hardware.Definition) error {
	if err := local.InstallProgram(p.host, p.unit.CharmDir()); err != nil {
		return err
	}
	return health.Configure(p.host, p.options.checks, health.Node{
		Name:         p.name.Node,
		Partition:    p.unit.App(),
		RealMemory:   defined.RealMemory(),
		MemSpecLimit: defined.MemSpecLimit(),
		CPUs:         defined.CPUs(),
		Unit:         p.unit.Name(),
		Machine:      p.unit.MachineID(),
		Zone:         p.unit.Zone(),
		Site:         p.options.metadata,
	})
}
