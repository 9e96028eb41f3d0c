// Package sackd is the charm of a login node.
package sackd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// port is where slurmctld sends sackd each new slurm.conf.
const port = 6818

type config struct {
	PackageSource string `juju:"package-source"`
}

// New returns the charm.
func New() juju.Charm { return juju.ReconcileFunc(reconcile) }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	sackd := service.Service{Host: unit.Host(), Name: "sackd", Background: true}
	if daemon.TearingDown(ctx, unit) {
		return daemon.Result(ctx, unit, daemon.ClientSocket.Retire(ctx, unit, sackd))
	}
	var options config
	if err := errors.Join(unit.Config(ctx, &options), daemon.ClientSocket.Claim(unit)); err != nil {
		return daemon.Result(ctx, unit, err)
	}
	version, err := daemon.Install(ctx, unit, packages.Sackd, options.PackageSource)
	if version == "" {
		return daemon.Result(ctx, unit, err)
	}
	unit.SetPorts(juju.TCP(port))
	return daemon.Result(ctx, unit, err, serve(ctx, unit, sackd, version))
}

func serve(ctx context.Context, unit *juju.Unit, sackd service.Service, version string) error {
	relation, err := unit.Relation(ctx, daemon.Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return errors.Join(daemon.Retire(ctx, sackd), daemon.Unrelated(unit, daemon.Endpoint, "slurmctld"))
	} else if err != nil {
		return err
	}
	var controller slurmctld.Controller
	if err := daemon.ReadAppData(ctx, relation, &controller); err != nil {
		return err
	}
	server, err := daemon.ConfServer(controller.Controllers)
	if err != nil {
		return err
	}
	key, keys, err := daemon.AuthFile(ctx, unit, controller.AuthSecretID, version)
	if err != nil {
		return err
	}
	state, err := sackd.Ensure(ctx, service.Spec{
		Command:  "/usr/sbin/sackd --systemd --conf-server " + server,
		Settings: []string{daemon.EndTwins("sackd")},
		Reload:   []host.File{key},
	})
	if err != nil {
		return err
	}
	if err := daemon.Acknowledge(ctx, relation, keys); err != nil {
		return err
	}
	if !state.Running() {
		return daemon.NotRunning(ctx, sackd)
	}
	return juju.Active("ready for logins")
}
