package observe

import (
	"context"
	"errors"
	"sync"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var errNotRunning = errors.New("slurmctld is not running")

// slurmReading is a reading of Slurm that may already be under way.
type slurmReading struct {
	result func() pass.Slurm
	wait   func()
}

// beginSlurm reads a daemon that has been set up in the background, so that Slurm and Juju are waited for together.
func (o *Observer) beginSlurm(ctx context.Context) slurmReading {
	slurmctld := service.Service{Host: o.host, Name: "slurmctld"}
	result := sync.OnceValue(func() pass.Slurm { return readSlurm(ctx, slurmctld) })
	var group sync.WaitGroup
	if o.host.Concurrent && slurmctld.Managed() {
		group.Go(func() { result() })
	}
	return slurmReading{result: result, wait: group.Wait}
}

// readSlurm uses nothing of Juju's, since it may run beside the rest. If any query fails, none counts.
func readSlurm(ctx context.Context, slurmctld service.Service) pass.Slurm {
	// Without a slurm.conf, Slurm's clients would search DNS for a controller.
	seen, cause := slurm.Snapshot{}, errNotRunning
	if machine.Exists(slurmctld.Host, state.SlurmConfPath) {
		seen, cause = slurm.NewClient(slurmctld.Host).Snapshot(ctx)
	}
	if cause == nil {
		loaded := conffile.ReadIDs(seen.Config.Get("SlurmctldParameters"))
		return pass.Slurm{Loaded: loaded, Observed: membership.Observed{
			Known: true, LayoutID: loaded.Layout, Version: seen.Config.Version, Started: seen.Config.BootTime,
			Nodes: seen.Nodes, Partitions: seen.Partitions, Jobs: seen.Jobs, Reservations: seen.Reservations,
		}}
	}
	daemon, err := slurmctld.State(ctx)
	if err == nil && !daemon.Running() {
		cause = errNotRunning
	}
	return pass.Slurm{Err: cause, SystemdErr: err, Running: daemon.Running(), Masked: daemon.Masked}
}
