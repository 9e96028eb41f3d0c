package slurmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// chooseName gives the node the name that it has joined under, or else the one that node-name asks for.
func (w *worker) chooseName(option string) {
	h := w.unit.Host()
	// The first release did not record the name.
	if serving, _ := daemon.ServedFile.Load(h); w.state.NodeName == "" && w.state.Instance != "" && serving.Node == w.name && w.daemon.Managed() {
		w.state.NodeName = w.name
	}
	way, err := oneOf("node-name", "unit", "hostname")(option)
	switch {
	case w.state.NodeName != "":
		if w.name = w.state.NodeName; err != nil {
			w.note(juju.Blocked("%v", err))
		}
		return
	case way == "hostname":
		var hostname string
		if hostname, err = machine.Hostname(h); err == nil {
			if err = settings.CheckNodeName(hostname); err == nil {
				w.name = hostname
			}
		}
		if err != nil {
			err = fmt.Errorf("node-name: the hostname %w", err)
		}
	}
	if err != nil {
		w.unnamed = daemon.Watch(juju.Blocked("%v", err))
	}
}

func (w *worker) namedByHostname() bool { return w.name != slurmd.NodeName(w.unit.Name()) }

// claimName has the gate ask slurmctld whose the name is, if another machine could have it. keyChanges is
// set if slurmd is about to be reloaded, which makes it register without passing the gate.
func (w *worker) claimName(ctx context.Context, controller slurmd.Controller, n *node, servers string, keyChanges bool) error {
	h := w.unit.Host()
	before, err := claim.File.Load(h)
	if err != nil || !w.namedByHostname() && !controller.NamesMayClash && before.Node == "" {
		return err
	}
	if err := claim.File.Save(h, before.Renewed(w.name, n.Address, servers)); err != nil || !keyChanges && before.Node == w.name {
		return err
	}
	if state, _ := w.daemon.State(ctx); !state.Running() {
		return nil
	}
	if _, err := observe.Node(ctx, h, w.name); errors.Is(err, claim.ErrTaken) {
		return w.daemon.Restart(ctx)
	}
	return nil
}

// guardLogins brings sshd's PAM settings in line with ssh-access.
func (w *worker) guardLogins(ctx context.Context) error {
	if !w.options.partition.AdoptsLogins {
		return logins.AllowAny(w.unit.Host())
	}
	// Users stay out even if the module cannot be installed.
	return errors.Join(packages.EnsureAdoption(ctx, w.unit.HostWithProxy()), logins.RequireJob(w.unit.Host(), w.name, w.options.adminGroups))
}
