package juju

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// Unit is the running unit's view of Juju, for the length of one pass. It reads lazily, so a pass
// pays only for what it asks. It is not safe for concurrent use, apart from its logger.
type Unit struct {
	env     Environment
	trigger trigger
	log     *slog.Logger

	memory, savedMemory memory

	// Juju's answers so far.
	leader    *bool
	config    Bag
	status    Status
	goal      *goalAnswer
	relations map[string][]*Relation

	// The buffered writes. Each Relation holds its own.
	state    *draft
	ports    map[Port]bool
	secrets  []*Secret
	deferred []ToolCall

	// readOnly is set in a read-only action.
	readOnly bool
	// announcedWork is set once the pass has called SetStatus.
	announcedWork bool
	// again is set once the pass has called ReconcileAgain.
	again bool
}

// Name returns the unit's name, such as "web/0".
func (u *Unit) Name() string { return u.env.Getenv("JUJU_UNIT_NAME") }

// App returns the name of the unit's application, such as "web".
func (u *Unit) App() string { return appOf(u.Name()) }

// Host returns the machine that the unit runs on.
func (u *Unit) Host() host.Host { return u.env.Host }

// Log returns a logger whose records appear in `juju debug-log`.
func (u *Unit) Log() *slog.Logger { return u.log }

// ModelName returns the name of the unit's model.
func (u *Unit) ModelName() string { return u.env.Getenv("JUJU_MODEL_NAME") }

// ModelUUID returns the UUID of the unit's model.
func (u *Unit) ModelUUID() string { return u.env.Getenv("JUJU_MODEL_UUID") }

// MachineID returns Juju's name for the machine, such as "3" or "3/lxd/0".
func (u *Unit) MachineID() string { return u.env.Getenv("JUJU_MACHINE_ID") }

// Zone returns the machine's availability zone, or "" if the cloud has none.
func (u *Unit) Zone() string { return u.env.Getenv("JUJU_AVAILABILITY_ZONE") }

// Principal returns the unit that this one is subordinate to, or "".
func (u *Unit) Principal() string { return u.env.Getenv("JUJU_PRINCIPAL_UNIT") }

// JujuVersion returns the version of the unit's agent.
func (u *Unit) JujuVersion() string { return u.env.Getenv("JUJU_VERSION") }

func (u *Unit) onJuju3() bool { return strings.HasPrefix(u.JujuVersion(), "3.") }

// CharmDir returns the folder that holds the unpacked charm. Its binary is "dispatch".
func (u *Unit) CharmDir() string { return u.env.Getenv("JUJU_CHARM_DIR") }

// ProxyEnv returns the model's juju-*-proxy settings in the form of [host.Command.Env].
func (u *Unit) ProxyEnv() []string {
	var env []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY"} {
		if value := u.env.Getenv("JUJU_CHARM_" + name); value != "" {
			env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
		}
	}
	return env
}

// HostWithProxy is [Unit.Host], on which programs get [Unit.ProxyEnv]. It is for those that download.
func (u *Unit) HostWithProxy() host.Host {
	h := u.Host()
	h.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		cmd.Env = slices.Concat(cmd.Env, u.ProxyEnv())
		return u.Host().Runner.Run(ctx, cmd)
	})
	return h
}

// IsLeader reports whether the unit leads its application. The answer holds for the whole pass;
// Juju checks again when it commits.
func (u *Unit) IsLeader(ctx context.Context) (bool, error) {
	if u.leader == nil {
		var leader bool
		if err := u.query(ctx, &leader, "is-leader"); err != nil {
			return false, err
		}
		u.leader = &leader
	}
	return *u.leader, nil
}

func (u *Unit) requireLeader(ctx context.Context) error {
	leader, err := u.IsLeader(ctx)
	if err == nil && !leader {
		return ErrNotLeader
	}
	return err
}

// Config fills the tagged struct that into points at with the application's config. A value that
// does not fit its field gives a [Blocked] status that names the option; the other fields are still filled.
func (u *Unit) Config(ctx context.Context, into any) error {
	if u.config == nil {
		var values typedValues
		if err := u.query(ctx, &values, "config-get"); err != nil {
			return err
		}
		u.config = values.bag()
	}
	err := u.config.Decode(into)
	if bad, ok := errors.AsType[*DecodeError](err); ok {
		return Blocked("invalid %s: %v", bad.Key, bad.Err)
	}
	return err
}

// ReconcileAgain asks for one more pass, as soon as Juju has committed this one.
func (u *Unit) ReconcileAgain() { u.again = true }

// Reboot asks Juju to reboot the machine once this pass has succeeded. Juju refuses it in an action.
func (u *Unit) Reboot() { u.atFlush("juju-reboot") }

// CloudCredential fills into, as [encoding/json] does, with the specification and the credential of
// the model's cloud. The application must have been given `juju trust`.
func (u *Unit) CloudCredential(ctx context.Context, into any) error {
	return u.query(ctx, into, "credential-get")
}

func appOf(unit string) string {
	app, _, _ := strings.Cut(unit, "/")
	return app
}
