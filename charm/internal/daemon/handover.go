package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/slurm"
)

// handoverPoll gives each stage of a handover about 10 seconds.
var handoverPoll = host.Poll{Interval: 200 * time.Millisecond, Attempts: 50}

var errNoHandover = errors.New("its old process is still in charge")

// Reload has one of Slurm's daemons read its files again. The daemon does so by handing over to a new process,
// and Reload waits for that process.
func Reload(ctx context.Context, s systemd.Service) error {
	err := handOver(ctx, s)
	if !errors.Is(err, errNoHandover) {
		return err
	}
	// Now and then a slurmd ignores signals. A restart cures that, but slurmd cannot start without slurmctld.
	if pingErr := slurm.NewClient(s.Host).Ping(ctx); pingErr != nil {
		return err
	}
	return s.Restart(ctx)
}

func handOver(ctx context.Context, s systemd.Service) error {
	// First wait out any reload that slurmctld has asked for. That reload may have read the old
	// files, and its new process would be mistaken for the result of this one.
	var before systemd.State
	err := await(ctx, s, func(now systemd.State) bool {
		before = now
		return !slices.ContainsFunc(machine.Processes(s.Host), func(p machine.Process) bool {
			return p.Name == s.Name && strconv.Itoa(p.Parent) == now.PID
		})
	})
	if err != nil {
		return err
	}
	if err := s.Reload(ctx); err != nil {
		return err
	}
	return await(ctx, s, func(now systemd.State) bool { return now.PID != before.PID })
}

func await(ctx context.Context, s systemd.Service, done func(systemd.State) bool) error {
	met, err := handoverPoll.Until(ctx, s.Host.Clock, func() (bool, error) {
		now, err := s.State(ctx)
		return err == nil && done(now), err
	})
	if err != nil || met {
		return err
	}
	return fmt.Errorf("cannot reload %s: %w", s.Name, errNoHandover)
}
