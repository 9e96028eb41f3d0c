package observe

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// daemonSocket exists only while slurmctld runs, since systemd removes its folder.
const daemonSocket = "/run/slurmctld/sack.socket"

var errNotRunning = errors.New("slurmctld is not running")

// beginSlurm starts to read a daemon that has been set up, so that Slurm and Juju are waited for together.
// result returns the reading, and makes it if none has begun. wait returns once the background one has ended.
func (o *Observer) beginSlurm(ctx context.Context, needs pass.Needs) (result func() pass.Slurm, wait func()) {
	result = sync.OnceValue(func() pass.Slurm { return o.readSlurm(ctx) })
	var group sync.WaitGroup
	if needs == pass.NeedsSlurm && o.host.Concurrent && o.daemon.Managed() && !o.guard.Managed() {
		group.Go(func() { result() })
	}
	return result, group.Wait
}

// readSlurm keeps to the order that the planner asks for. It uses nothing of Juju's, since it may run
// beside the rest of the pass.
func (o *Observer) readSlurm(ctx context.Context) (s pass.Slurm) {
	// Without a slurm.conf, Slurm's clients would search DNS for a controller.
	if !machine.Exists(o.host, state.SlurmConfPath) {
		return o.noAnswer(ctx, errNotRunning)
	}
	read := o.slurm.Overview
	if machine.Exists(o.host, daemonSocket) {
		read = o.slurm.QuickOverview
	}
	seen, err := read(ctx)
	if err == nil {
		s.Jobs, err = o.slurm.Jobs(ctx)
	}
	if err != nil {
		return o.noAnswer(ctx, err)
	}
	seen.Nodes = slices.DeleteFunc(seen.Nodes, func(n slurm.Node) bool { return membership.IsSpare(n.Name) })
	s.Loaded = conffile.ReadIDs(seen.Config.Get("SlurmctldParameters"))
	s.NextJobID = seen.Config.NextJobID
	s.Observed = membership.Observed{
		Known: true, LayoutID: s.Loaded.Layout, Version: seen.Config.Version, Started: seen.Config.BootTime, Timers: seen.Config.Timers(),
		Nodes: seen.Nodes, Partitions: seen.Partitions, Jobs: s.Jobs, ReservationsUnread: true,
	}
	return s
}

// withReservations reads them if something may be leaving. They can only hold back a departure, so most
// passes need not ask, and the planner lets nothing go without them.
func (o *Observer) withReservations(ctx context.Context, w *pass.World) (s pass.Slurm) {
	staying := 0
	for _, relation := range w.Model.Compute {
		staying += len(relation.Units)
	}
	if s = w.Slurm; !s.Known || len(s.Nodes) <= staying && !w.Disk.Ledger.Shrinking() {
		return s
	}
	reservations, err := o.slurm.Reservations(ctx)
	if err != nil {
		return o.noAnswer(ctx, err)
	}
	s.Reservations, s.ReservationsUnread = reservations, false
	return s
}

// noAnswer is the reading if any query has failed. It asks systemd whether the daemon is up.
func (o *Observer) noAnswer(ctx context.Context, cause error) pass.Slurm {
	daemon, err := o.daemon.State(ctx)
	if err == nil && !daemon.Running() {
		cause = errNotRunning
	}
	return pass.Slurm{Err: cause, SystemdErr: err, Running: daemon.Running(), Masked: daemon.Masked}
}
