package slurmctld

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/host"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// controller is one unit, for the length of a pass or an action.
type controller struct {
	unit    *juju.Unit
	host    host.Host
	slurm   *slurm.Client
	options Config
	// version is that of the installed Slurm.
	version string

	leader  bool
	peers   *juju.Relation
	primary string

	auth shared.AuthKeys
	// The secrets are set only on the leader.
	authSecret, jwtSecret *juju.Secret

	// self and compute are read by the first survey, and kept for the rest.
	self    config.Machine
	compute *compute
	// ahead, if set, delivers a sighting that is already under way.
	ahead func() (sighting, error)

	notes []juju.Status
	// pending is set if something waits that no hook may announce.
	pending bool
}

func newController(unit *juju.Unit) *controller {
	return &controller{unit: unit, host: unit.Host(), slurm: slurm.NewClient(unit.Host())}
}

// open prepares a controller for an action. Installing is left to the passes.
func open(ctx context.Context, unit *juju.Unit) (c *controller, err error) {
	c = newController(unit)
	if err := unit.Config(ctx, &c.options); err != nil {
		return nil, err
	}
	if c.version, err = packages.Slurmctld.Inspect(ctx, c.host, c.options.PackageSource); c.version == "" {
		return nil, err
	}
	c.noteError(err)
	if err := c.findPrimary(ctx); err != nil {
		return nil, err
	}
	return c, c.readKeys(ctx)
}

func openPrimary(ctx context.Context, unit *juju.Unit) (*controller, error) {
	c, err := open(ctx, unit)
	if err == nil && !c.isPrimary() {
		return nil, fmt.Errorf("this unit stands by; run the action on %s", c.primary)
	}
	return c, err
}

// install fails only if Slurm cannot run. Any other problem is noted.
func (c *controller) install(ctx context.Context) (err error) {
	if err := c.unit.Config(ctx, &c.options); err != nil {
		return err
	}
	if c.version, err = daemon.Install(ctx, c.unit, packages.Slurmctld, c.options.PackageSource); c.version == "" {
		return err
	}
	c.noteError(err)
	return nil
}

func (c *controller) readKeys(ctx context.Context) error {
	if c.leader {
		if err := c.ensureSecrets(ctx); err != nil {
			return err
		}
		return c.authSecret.Read(ctx, &c.auth)
	}
	return daemon.ReadSecret(ctx, c.unit, "the leader's key", shared.AuthKeysLabel, &c.auth)
}

func (c *controller) describeSelf(ctx context.Context) (err error) {
	if c.self.Address != "" {
		return nil
	}
	self := config.Machine{SlurmVersion: c.version}
	if self.Hostname, err = machine.Hostname(c.host); err != nil {
		return err
	}
	owner, err := machine.SlurmUser(ctx, c.host)
	if err != nil {
		return err
	}
	if self.Key, err = keys.AuthFile(c.auth, c.version, owner); err != nil {
		return err
	}
	if self.Address, err = daemon.IPAddress(c.unit.Network(ctx, slurmdEndpoint)); err != nil {
		return err
	}
	c.self = self
	return nil
}

// retire leaves the cluster as it is, and stops the daemon once nothing is related. Its state stays on disk.
func (c *controller) retire(ctx context.Context) juju.Status {
	for _, endpoint := range []string{slurmdEndpoint, sackdEndpoint, slurmdbdEndpoint} {
		if relations, err := c.unit.Relations(ctx, endpoint); err != nil || len(relations) > 0 {
			return juju.Maintenance("this unit is being removed")
		}
	}
	if err := config.Daemon(c.host).Remove(ctx); err != nil {
		return juju.Maintenance("%v", err)
	}
	return juju.Maintenance("slurmctld is stopped")
}
