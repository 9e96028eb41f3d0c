// Package slurmrestd is the charm of Slurm's REST API. sackd fetches the cluster's configuration, and
// slurmrestd passes each user's token on, so it needs no key and no privilege. A proxy in front of it speaks TLS.
package slurmrestd

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	port = 6820
	user = "muster-rest"
	// confPath is where sackd puts slurm.conf.
	confPath = "/run/slurm/conf/slurm.conf"
	// lookAgain is how soon a change of slurm.conf, which fires no hook, is noticed.
	lookAgain = time.Minute
)

// usedKeys start the names of the keys that slurmrestd reads once, as it starts.
var usedKeys = []string{"ClusterName", "SlurmctldHost", "Accounting", "Auth", "Communication", "SelectType=", "GresTypes", "MessageTimeout"}

type config struct {
	PackageSource string `juju:"package-source"`
	TLS           bool   `juju:"tls"`
}

// agent is one pass of a unit.
type agent struct {
	unit               *juju.Unit
	options            config
	sackd, rest, proxy systemd.Service
}

// New returns the charm.
func New() juju.Charm { return charm{reconcile} }

type charm struct{ juju.ReconcileFunc }

func (charm) Actions() []juju.Action { return []juju.Action{upgrade.Action(packages.Slurmrestd, nil)} }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	h := unit.Host()
	a := agent{
		unit:  unit,
		sackd: systemd.Service{Host: h, Name: "sackd", Background: true},
		rest:  systemd.Service{Host: h, Name: "slurmrestd"},
		proxy: systemd.Service{Host: h, Name: proxyName},
	}
	if err := unit.Config(ctx, &a.options); err != nil {
		return juju.Result{}, err
	}
	dying, err := hold.Sackd(ctx, unit, a.sackd, hold.NoTimeout)
	if err != nil {
		return juju.Result{}, err
	}
	if dying {
		return daemon.Result(ctx, unit, a.leave(ctx))
	}
	findings := a.setUp(ctx)
	result, err := daemon.Result(ctx, unit, findings)
	if a.sackd.Managed() && !daemon.ClientSocket.ClaimedByAnother(unit) {
		// Users may have sessions here.
		result.Status = daemon.NeverBlocked(result.Status)
		daemon.Report(ctx, unit, juju.Bag{"muster-problem": daemon.Problem(findings)})
	}
	if result.Status.Kind == juju.StatusActive {
		result.RequeueAfter = lookAgain
	}
	return result, err
}

// leave stops the daemons and deletes the keys, unless they are another unit's.
func (a agent) leave(ctx context.Context) error {
	h := a.unit.Host()
	var err error
	if !daemon.ClientSocket.ClaimedByAnother(a.unit) {
		_, err = h.RemoveFile(selfSignedPath)
		err = errors.Join(err, a.stopServing(ctx))
	}
	return errors.Join(err, daemon.ClientSocket.Retire(ctx, a.unit, a.sackd), daemon.RemoveSecrets(h, packages.Sackd, packages.Slurmrestd))
}

func (a agent) stopServing(ctx context.Context) error {
	return errors.Join(a.removeProxy(ctx), a.rest.Remove(ctx))
}

func (a agent) setUp(ctx context.Context) error {
	if err := daemon.ClientSocket.Claim(a.unit); err != nil {
		return err
	}
	var version string
	var problem error
	for _, set := range []packages.Set{packages.Sackd, packages.Slurmrestd} {
		if version, problem = daemon.Install(ctx, a.unit, set, a.options.PackageSource); version == "" {
			return problem
		}
	}
	relation, err := a.unit.Relation(ctx, daemon.Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		a.unit.SetPorts()
		return errors.Join(problem, a.stopServing(ctx), hold.RetireSackd(ctx, a.unit, a.sackd))
	} else if err == nil {
		err = daemon.RunSackd(ctx, a.unit, relation, a.sackd, version)
	}
	if err == nil {
		err = a.serve(ctx, relation)
	}
	return errors.Join(problem, err)
}

func (a agent) serve(ctx context.Context, relation *juju.Relation) error {
	h := a.unit.Host()
	conf, _ := h.ReadFile(confPath)
	var used string
	for line := range strings.Lines(string(conf)) {
		if slices.ContainsFunc(usedKeys, func(key string) bool { return strings.HasPrefix(line, key) }) {
			used += line
		}
	}
	if !strings.Contains(used, "auth/jwt") {
		return juju.Waiting("waiting for the controller to accept tokens")
	}
	address, err := daemon.Address(ctx, relation, nil)
	if err != nil {
		return err
	}
	if _, err := users.Ensure(ctx, h, users.User{Name: user}); err != nil {
		return err
	}
	listen := net.JoinHostPort(address, strconv.Itoa(port))
	if a.options.TLS {
		return a.serveHTTPS(ctx, used, address, listen)
	}
	// The proxy has the port until it stops.
	if err := a.removeProxy(ctx); err != nil {
		return err
	}
	state, err := a.runSlurmrestd(ctx, used, listen)
	if err != nil {
		return err
	}
	a.unit.SetPorts(juju.TCP(port))
	if !state.Running() || !machine.Listens(h, port) {
		return daemon.NotRunning(ctx, a.rest)
	}
	return juju.Active("serving http://%s", listen)
}

// serveHTTPS takes slurmrestd off the network first, so that no later failure leaves plain HTTP there.
func (a agent) serveHTTPS(ctx context.Context, used, address, listen string) error {
	h := a.unit.Host()
	rest, err := a.runSlurmrestd(ctx, used, "unix:"+socketPath)
	if err != nil {
		return err
	}
	served, pending, err := a.identify(ctx, address)
	if err != nil {
		return err
	}
	proxy, err := a.runProxy(ctx, listen, served)
	if err != nil {
		return err
	}
	a.unit.SetPorts(juju.TCP(port))
	switch {
	case !rest.Running() || !machine.Exists(h, socketPath):
		return daemon.NotRunning(ctx, a.rest)
	case !proxy.Running() || !machine.Listens(h, port):
		return daemon.NotRunning(ctx, a.proxy)
	}
	return errors.Join(pending, juju.Active("serving https://%s", listen))
}

// runSlurmrestd restarts it when used, its part of slurm.conf, changes.
func (a agent) runSlurmrestd(ctx context.Context, used, listen string) (systemd.State, error) {
	parts := "slurmctld"
	if strings.Contains(used, "accounting_storage/slurmdbd") {
		parts += ",slurmdbd"
	}
	return a.rest.Ensure(ctx, systemd.Spec{
		Command: "/usr/sbin/slurmrestd -a rest_auth/jwt -s " + parts + " " + listen, Unconditional: true,
		Settings: []string{
			"User=" + user, "Group=" + user, "NoNewPrivileges=yes",
			// slurmrestd lets everyone write to its socket, so the folder must keep them out.
			"RuntimeDirectory=", "RuntimeDirectory=" + user, "RuntimeDirectoryMode=0750",
			// A package's service can name more addresses here.
			"UnsetEnvironment=SLURMRESTD_LISTEN",
			// The value of SLURM_JWT is no token. It has slurmrestd send each request with that request's own.
			"Environment=SLURM_JWT=daemon SLURM_CONF=" + confPath,
		},
		Restart: []host.File{{Path: stored.Dir + "/slurmrestd-started-with.conf", Data: []byte(used), Mode: 0o600}},
	})
}
