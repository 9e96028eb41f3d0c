// Package sackd is the charm of a login node.
package sackd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

type config struct {
	DrainTimeout  string `juju:"drain-timeout"`
	PackageSource string `juju:"package-source"`
}

// unitState is what Juju keeps for this unit.
type unitState struct {
	// DrainTimeout is the last good value of that option.
	DrainTimeout string `juju:"v1-drain-timeout"`
}

// New returns the charm.
func New() juju.Charm { return charm{reconcile} }

type charm struct{ juju.ReconcileFunc }

func (charm) Actions() []juju.Action { return []juju.Action{upgrade.Action(packages.Sackd, nil)} }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	sackd := systemd.Service{Host: unit.Host(), Name: "sackd", Background: true}
	var options config
	var state unitState
	configErr := unit.Config(ctx, &options)
	stateErr := unit.State(ctx, &state)
	if err := errors.Join(configErr, stateErr); err != nil {
		return juju.Result{}, err
	}
	timeout, badTimeout := lastgood.Recall(state.DrainTimeout, hold.ParseTimeout).Offer(options.DrainTimeout, hold.ParseTimeout)
	state.DrainTimeout = timeout.Text

	dying, err := hold.Sackd(ctx, unit, sackd, timeout.Value)
	if err != nil {
		return juju.Result{}, err
	}
	var statuses juju.Statuses
	if dying {
		statuses.AddError(daemon.ClientSocket.Release(ctx, unit, sackd))
		statuses.Add(daemon.Leaving())
		statuses.AddError(daemon.RemoveSecrets(unit.Host(), packages.Sackd))
		return daemon.Conclude(ctx, unit, &statuses)
	}
	if badTimeout != nil {
		statuses.Add(juju.Blocked("%v", badTimeout))
	}
	statuses.AddError(unit.SetState(ctx, state))
	setUp(ctx, unit, sackd, options, &statuses)
	return daemon.ConcludeSackd(ctx, unit, sackd, &statuses)
}

// setUp installs sackd, and runs it if the unit has a controller.
func setUp(ctx context.Context, unit *juju.Unit, sackd systemd.Service, options config, statuses *juju.Statuses) {
	if err := daemon.ClientSocket.Claim(unit); err != nil {
		statuses.AddError(err)
		return
	}
	version, err := daemon.Install(ctx, unit, packages.Sackd, options.PackageSource)
	statuses.AddError(err)
	if version == "" {
		return
	}
	unit.SetPorts(juju.TCP(daemon.SackdPort))
	if err := serve(ctx, unit, sackd, version); err != nil {
		statuses.AddError(err)
		return
	}
	statuses.Add(juju.Active("ready for logins"))
}

// serve returns nil once sackd is up.
func serve(ctx context.Context, unit *juju.Unit, sackd systemd.Service, version string) error {
	relation, err := unit.Relation(ctx, daemon.Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return hold.RetireSackd(ctx, unit, sackd)
	}
	if err != nil {
		return err
	}
	return daemon.RunSackd(ctx, unit, relation, sackd, version)
}
