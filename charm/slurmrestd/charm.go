// Package slurmrestd is the charm of Slurm's REST API. sackd fetches the cluster's configuration, and
// slurmrestd passes each user's token on, so it needs no key and no privilege. A proxy in front of it speaks TLS.
package slurmrestd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	port = 6820
	user = "muster-rest"
	// confInterval is how often slurm.conf is read again, since no hook fires when it changes.
	confInterval = time.Minute
)

type config struct {
	PackageSource string `juju:"package-source"`
	TLS           bool   `juju:"tls"`
}

// pass is one pass of a unit.
type pass struct {
	unit               *juju.Unit
	options            config
	sackd, rest, proxy systemd.Service
	// statuses collects what the pass has to report.
	statuses *juju.Statuses
}

// New returns the charm.
func New() juju.Charm { return charm{reconcile} }

type charm struct{ juju.ReconcileFunc }

func (charm) Actions() []juju.Action { return []juju.Action{upgrade.Action(packages.Slurmrestd, nil)} }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	h := unit.Host()
	p := pass{
		unit:     unit,
		sackd:    systemd.Service{Host: h, Name: "sackd", Background: true},
		rest:     systemd.Service{Host: h, Name: "slurmrestd"},
		proxy:    systemd.Service{Host: h, Name: proxyName},
		statuses: new(juju.Statuses),
	}
	if err := unit.Config(ctx, &p.options); err != nil {
		return juju.Result{}, err
	}
	dying, err := hold.Sackd(ctx, unit, p.sackd, hold.NoTimeout)
	if err != nil {
		return juju.Result{}, err
	}
	if dying {
		p.leave(ctx)
		return daemon.Conclude(ctx, unit, p.statuses)
	}
	err = p.setUp(ctx)
	p.statuses.AddError(err)
	result, err := daemon.ConcludeSackd(ctx, unit, p.sackd, p.statuses)
	if result.Status.Kind == juju.StatusActive {
		result.RequeueAfter = confInterval
	}
	return result, err
}

// leave stops the daemons and deletes the keys, unless they are another unit's.
func (p pass) leave(ctx context.Context) {
	h := p.unit.Host()
	if !daemon.ClientSocket.ClaimedByAnother(p.unit) {
		_, removeErr := h.RemoveFile(selfSignedPath)
		stopErr := p.stopServing(ctx)
		p.statuses.AddError(removeErr, stopErr)
	}
	releaseErr := daemon.ClientSocket.Release(ctx, p.unit, p.sackd)
	secretsErr := daemon.RemoveSecrets(h, packages.Sackd, packages.Slurmrestd)
	p.statuses.AddError(releaseErr, secretsErr)
	p.statuses.Add(daemon.Leaving())
}

func (p pass) stopServing(ctx context.Context) error {
	proxyErr := p.removeProxy(ctx)
	restErr := p.rest.Remove(ctx)
	return errors.Join(proxyErr, restErr)
}

// setUp installs the daemons, and runs them if the unit has a controller. Its error is what kept the unit from getting further.
func (p pass) setUp(ctx context.Context) error {
	if err := daemon.ClientSocket.Claim(p.unit); err != nil {
		return err
	}
	version, err := p.install(ctx)
	if version == "" {
		return err
	}
	p.statuses.AddError(err)
	relation, err := p.unit.Relation(ctx, daemon.Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		p.unit.SetPorts()
		stopErr := p.stopServing(ctx)
		p.statuses.AddError(stopErr)
		return hold.RetireSackd(ctx, p.unit, p.sackd)
	}
	if err != nil {
		return err
	}
	if err := daemon.RunSackd(ctx, p.unit, relation, p.sackd, version); err != nil {
		return err
	}
	return p.serve(ctx, relation)
}

// install is [daemon.Install] for both daemons. They share package-source, so a problem with it is returned once.
func (p pass) install(ctx context.Context) (version string, err error) {
	version, err = daemon.Install(ctx, p.unit, packages.Sackd, p.options.PackageSource)
	if version == "" {
		return "", err
	}
	return daemon.Install(ctx, p.unit, packages.Slurmrestd, p.options.PackageSource)
}
