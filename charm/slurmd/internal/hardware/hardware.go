// Package hardware detects the machine, and defines the node from it: the detected hardware, then the application's
// node-config and gres-config, then the unit's own overrides. A node that loses hardware keeps its definition.
package hardware

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Options holds node-config and gres-config as they were typed, since only the hardware shows whether they are good.
type Options struct {
	NodeConfig, GresConfig string
}

// Definer defines the node of one unit.
type Definer struct {
	Host       host.Host
	Unit, Node string
	Options    Options
	// Accepted is updated in place. The caller saves it with the unit's state.
	Accepted *Accepted
	// Statuses collects the faults that still leave a definition.
	Statuses *juju.Statuses
}

// Define detects the hardware and returns the node's definition.
func (d Definer) Define(ctx context.Context) (Definition, error) {
	found, err := detect(ctx, d.Host)
	if err != nil {
		return Definition{}, err
	}
	if err := d.adoptOptions(ctx, found); err != nil {
		// With no good value yet, the node would join with features and limits that the site does not want.
		if d.Accepted.Hardware.Parameters == "" && !local.Slurmd(d.Host).Managed() {
			return Definition{}, daemon.Watch(juju.Blocked("%v", err))
		}
		d.Statuses.Add(juju.Blocked("%v (its last good value stays in force)", err))
	}
	defined, accepted, err := define(found, *d.Accepted)
	*d.Accepted = accepted
	if missing := missingFile(d.Host, accepted.GresConfig); missing != "" {
		defined.Lost = cmp.Or(defined.Lost, missing+", which gres-config names")
	}
	if defined.unbound {
		d.Statuses.Add(juju.Blocked("Slurm ignores the GPUs: the node %v", nodeconf.ErrUnbound))
	}
	if defined.Lost != "" {
		// A driver may only be late, so the next pass detects the hardware again.
		d.Statuses.AddError(Forget(d.Host))
	}
	if err == nil && len(defined.Params) == 0 {
		// The definition that the unit last published stays.
		err = daemon.Watch(defined.LostStatus(d.Unit))
	}
	return defined, err
}

// adoptOptions takes this node's part of node-config and gres-config, provided that it suits the machine.
// The two options change together, since node-config may count the devices that gres-config names.
func (d Definer) adoptOptions(ctx context.Context, found Inventory) error {
	reader := slurmcheck.Reader{Host: d.Host}
	hostname, _ := machine.Hostname(d.Host)
	names := []string{d.Node, d.Unit, hostname}
	params, err := reader.NodeSettings(ctx, d.Options.NodeConfig, names)
	if err != nil {
		return err
	}
	next := *d.Accepted
	next.NodeConfig, _ = params.Line()
	next.GresConfig, err = nodeconf.GresSettings(d.Options.GresConfig, names)
	if err != nil {
		return err
	}
	if next.NodeConfig == d.Accepted.NodeConfig && slices.Equal(next.GresConfig, d.Accepted.GresConfig) {
		return nil
	}
	missing := missingFile(d.Host, next.GresConfig)
	if err := checkOptions(found, *d.Accepted, next, missing); err != nil {
		return err
	}
	if _, keys := nodeconf.SplitSwitch(next.NodeConfig); keys != "" {
		if err := reader.CheckRecord(ctx, "NodeName=probe "+keys); err != nil {
			return fmt.Errorf("node-config: %w", err)
		}
	}
	*d.Accepted = next
	return nil
}
