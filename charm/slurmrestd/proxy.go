package slurmrestd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmrestd/internal/proxy"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
)

const (
	// proxyName names the TLS proxy's service and its user. The user is separate so that slurmrestd cannot read the TLS key.
	proxyName = "muster-rest-tls"
	// Program is where the charm puts a copy of its binary, which then runs [RunProgram].
	Program = paths.LibexecDir + "/" + proxyName
	// socketPath is where slurmrestd listens behind the proxy. Only the group of its user can enter the folder.
	socketPath = "/run/" + user + "/slurmrestd.socket"
)

// RunProgram is the TLS proxy. Its one argument is the host:port to listen at.
func RunProgram(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("usage: %s HOST:PORT", Program)
	}
	certificate, err := tls.LoadX509KeyPair(keyPath, keyPath)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", args[0])
	if err != nil {
		return err
	}
	return proxy.Serve(ctx, listener, certificate, socketPath)
}

// runProxy restarts the proxy for a new certificate, address or charm.
func (p pass) runProxy(ctx context.Context, listen string, served identity) (systemd.State, error) {
	h := p.unit.Host()
	owner, err := users.Ensure(ctx, h, users.User{Name: proxyName})
	if err != nil {
		return systemd.State{}, err
	}
	spec := systemd.Spec{
		Description: "Serve Slurm's REST API over TLS",
		Command:     systemd.Command(Program, listen),
		Settings:    []string{"User=" + proxyName, "SupplementaryGroups=" + user, "NoNewPrivileges=yes", daemon.ProgramStamp(p.unit)},
		Restart:     []host.File{{Path: keyPath, Data: []byte(served.keyAndChain), Mode: 0o600, Owner: &owner}},
	}
	if !p.proxy.IsCurrent(spec) || !machine.Exists(h, Program) {
		binary, err := h.ReadFile(p.unit.CharmDir() + "/dispatch")
		if err != nil {
			return systemd.State{}, err
		}
		if _, err := h.WriteFile(host.File{Path: Program, Data: binary, Mode: 0o755}); err != nil {
			return systemd.State{}, err
		}
	}
	state, err := p.proxy.Ensure(ctx, spec)
	if err != nil {
		return state, err
	}
	_, err = h.WriteFile(host.File{Path: trustPath, Data: []byte(served.trust)})
	return state, err
}

// removeProxy keeps the self-signed certificate, which clients may have, for when TLS is back.
func (p pass) removeProxy(ctx context.Context) error {
	if err := p.proxy.Remove(ctx); err != nil {
		return err
	}
	var failures error
	for _, path := range []string{keyPath, trustPath, Program} {
		_, err := p.unit.Host().RemoveFile(path)
		failures = errors.Join(failures, err)
	}
	return failures
}
