package live

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Observe reads the nodes and partitions before the jobs, as the planner requires. It leaves out the reservations.
func Observe(ctx context.Context, h host.Host) Slurm {
	// Without a slurm.conf, Slurm's clients would search DNS for a controller.
	if !machine.Exists(h, paths.SlurmConf) {
		return Unanswered(ctx, h, ErrNotRunning)
	}
	client := slurm.NewClient(h)
	seen, err := client.Overview(ctx)
	if err != nil {
		return Unanswered(ctx, h, err)
	}
	jobs, err := client.Jobs(ctx)
	if err != nil {
		return Unanswered(ctx, h, err)
	}
	loaded := conffile.LoadedIDs(seen.Config)
	return Slurm{Loaded: loaded, NextJobID: seen.Config.NextJobID, Observed: membership.Observed{
		Known:              true,
		LayoutID:           loaded.Layout,
		Version:            seen.Config.Version,
		Started:            seen.Config.BootTime,
		Timers:             seen.Config.Timers(),
		Nodes:              slices.DeleteFunc(seen.Nodes, func(node slurm.Node) bool { return membership.IsSpare(node.Name) }),
		Partitions:         seen.Partitions,
		Jobs:               jobs,
		ReservationsUnread: true,
	}}
}

// WithReservations returns the reading with its reservations.
func (s Slurm) WithReservations(ctx context.Context, h host.Host) Slurm {
	reservations, err := slurm.NewClient(h).Reservations(ctx)
	if err != nil {
		return Unanswered(ctx, h, err)
	}
	s.Reservations = reservations
	s.ReservationsUnread = false
	return s
}

// Unanswered returns the reading after a failed query. It asks systemd whether the daemon is up.
func Unanswered(ctx context.Context, h host.Host, cause error) Slurm {
	daemon, err := state.Slurmctld(h).State(ctx)
	if err == nil && !daemon.Running() {
		cause = ErrNotRunning
	}
	return Slurm{Err: cause, SystemdErr: err, Running: daemon.Running(), Masked: daemon.Masked}
}

// IsStale reports that new files would undo what someone has done since the pass read Slurm, which can be seconds
// ago: set a partition's state, or name something that the files drop. It then asks for a pass soon.
func IsStale(ctx context.Context, env *step.Env, seen []slurm.Partition, dropped membership.Dropped) (bool, error) {
	named, err := isNamed(ctx, env.Slurm, dropped)
	if err != nil {
		return false, NoAnswerError{Cause: err}
	}
	partitions, err := env.Slurm.Partitions(ctx)
	if err != nil {
		return false, NoAnswerError{Cause: err}
	}
	if !named && slices.Equal(partitions, seen) {
		return false, nil
	}
	env.FoundStale()
	return true, nil
}

func isNamed(ctx context.Context, client *slurm.Client, dropped membership.Dropped) (bool, error) {
	if dropped.Empty() {
		return false, nil
	}
	jobs, err := client.Jobs(ctx)
	if err != nil {
		return false, err
	}
	reservations, err := client.Reservations(ctx)
	return dropped.NamedBy(jobs, reservations), err
}
