// Package sackd is the charm of a login node.
package sackd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings"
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
	if err := errors.Join(unit.Config(ctx, &options), unit.State(ctx, &state)); err != nil {
		return juju.Result{}, err
	}
	timeout, badTimeout := settings.Recall(state.DrainTimeout, hold.ParseTimeout).Offer(options.DrainTimeout, hold.ParseTimeout)
	state.DrainTimeout = timeout.Text
	if badTimeout != nil {
		badTimeout = juju.Blocked("%v", badTimeout)
	}
	dying, err := hold.Sackd(ctx, unit, sackd, timeout.Value)
	if err != nil {
		return juju.Result{}, err
	}
	if dying {
		return daemon.Result(ctx, unit, daemon.ClientSocket.Retire(ctx, unit, sackd), daemon.RemoveSecrets(unit.Host(), packages.Sackd))
	}
	findings := errors.Join(badTimeout, unit.SetState(ctx, state), setUp(ctx, unit, sackd, options))
	result, err := daemon.Result(ctx, unit, findings)
	if sackd.Managed() && !daemon.ClientSocket.ClaimedByAnother(unit) {
		result.Status = daemon.NeverBlocked(result.Status)
		daemon.Report(ctx, unit, juju.Bag{"muster-problem": daemon.Problem(findings)})
	}
	return result, err
}

func setUp(ctx context.Context, unit *juju.Unit, sackd systemd.Service, options config) error {
	if err := daemon.ClientSocket.Claim(unit); err != nil {
		return err
	}
	version, err := daemon.Install(ctx, unit, packages.Sackd, options.PackageSource)
	if version == "" {
		return err
	}
	unit.SetPorts(juju.TCP(daemon.SackdPort))
	return errors.Join(err, serve(ctx, unit, sackd, version))
}

func serve(ctx context.Context, unit *juju.Unit, sackd systemd.Service, version string) error {
	relation, err := unit.Relation(ctx, daemon.Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return hold.RetireSackd(ctx, unit, sackd)
	} else if err != nil {
		return err
	}
	if err := daemon.RunSackd(ctx, unit, relation, sackd, version); err != nil {
		return err
	}
	return juju.Active("ready for logins")
}
