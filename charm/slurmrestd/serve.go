package slurmrestd

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	"github.com/muster-hpc/muster/lib/juju"
)

// usedKeys start the names of the keys that slurmrestd reads once, as it starts.
var usedKeys = []string{"ClusterName", "SlurmctldHost", "Accounting", "Auth", "Communication", "SelectType=", "GresTypes", "MessageTimeout"}

// serve runs slurmrestd, once the controller accepts tokens.
func (p pass) serve(ctx context.Context, relation *juju.Relation) error {
	h := p.unit.Host()
	used := usedLines(h)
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
	if p.options.TLS {
		return p.serveHTTPS(ctx, used, address, listen)
	}
	return p.serveHTTP(ctx, used, listen)
}

func (p pass) serveHTTP(ctx context.Context, used, listen string) error {
	// The proxy has the port until it stops.
	if err := p.removeProxy(ctx); err != nil {
		return err
	}
	state, err := p.runSlurmrestd(ctx, used, listen)
	if err != nil {
		return err
	}
	p.unit.SetPorts(juju.TCP(port))
	if !state.Running() || !machine.Listens(p.unit.Host(), port) {
		return daemon.NotRunning(ctx, p.rest)
	}
	p.statuses.Add(juju.Active("serving http://%s", listen))
	return nil
}

// serveHTTPS takes slurmrestd off the network first, so that no later failure leaves plain HTTP there.
func (p pass) serveHTTPS(ctx context.Context, used, address, listen string) error {
	h := p.unit.Host()
	rest, err := p.runSlurmrestd(ctx, used, "unix:"+socketPath)
	if err != nil {
		return err
	}
	served, pending, err := p.identify(ctx, address)
	if err != nil {
		return err
	}
	proxy, err := p.runProxy(ctx, listen, served)
	if err != nil {
		return err
	}
	p.unit.SetPorts(juju.TCP(port))
	switch {
	case !rest.Running() || !machine.Exists(h, socketPath):
		return daemon.NotRunning(ctx, p.rest)
	case !proxy.Running() || !machine.Listens(h, port):
		return daemon.NotRunning(ctx, p.proxy)
	}
	p.statuses.Add(pending, juju.Active("serving https://%s", listen))
	return nil
}

// runSlurmrestd runs slurmrestd, and restarts it when used, its part of slurm.conf, changes.
func (p pass) runSlurmrestd(ctx context.Context, used, listen string) (systemd.State, error) {
	parts := "slurmctld"
	if strings.Contains(used, "accounting_storage/slurmdbd") {
		parts += ",slurmdbd"
	}
	return p.rest.Ensure(ctx, systemd.Spec{
		Command: paths.DaemonDir + "/slurmrestd -a rest_auth/jwt -s " + parts + " " + listen, Unconditional: true,
		Settings: []string{
			"User=" + user, "Group=" + user, "NoNewPrivileges=yes",
			// slurmrestd lets everyone write to its socket, so the folder must keep them out.
			"RuntimeDirectory=", "RuntimeDirectory=" + user, "RuntimeDirectoryMode=0750",
			// A package's service can name more addresses here.
			"UnsetEnvironment=SLURMRESTD_LISTEN",
			// SLURM_JWT=daemon is not a token. It has slurmrestd pass on the token of each request.
			"Environment=SLURM_JWT=daemon SLURM_CONF=" + paths.ClientConf,
		},
		Restart: []host.File{{Path: paths.RecordDir + "/slurmrestd-started-with.conf", Data: []byte(used), Mode: 0o600}},
	})
}

// usedLines returns the lines of slurm.conf that start with one of [usedKeys].
func usedLines(h host.Host) string {
	conf, _ := h.ReadFile(paths.ClientConf)
	var used string
	for line := range strings.Lines(string(conf)) {
		if slices.ContainsFunc(usedKeys, func(key string) bool { return strings.HasPrefix(line, key) }) {
			used += line
		}
	}
	return used
}
