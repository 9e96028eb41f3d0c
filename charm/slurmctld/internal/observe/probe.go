package observe

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	probeDir         = "/run/muster"
	concurrentProbes = 64
)

// probeNodes asks the slurmds that the planner wants to hear from. Only the first pass of a hook searches
// for jobs without a process.
func (o *Observer) probeNodes(ctx context.Context, w *pass.World) map[string]membership.Probe {
	sweep := w.Intent == nil && w.Earlier.Passes == 0
	nodes := membership.ToProbe(w.Slurm.Observed, w.Disk.Ledger.Ledger, o.host.Clock.Now(), sweep)
	byName := make(map[string]membership.Probe, len(nodes))
	if len(nodes) == 0 {
		return byName
	}
	probes := make([]membership.Probe, len(nodes))
	var group errgroup.Group
	group.SetLimit(concurrentProbes)
	for i, node := range nodes {
		probe := func() error {
			probes[i] = o.probeNode(ctx, w, node)
			return nil
		}
		if o.host.Concurrent {
			group.Go(probe)
		} else {
			_ = probe()
		}
	}
	_ = group.Wait()
	for i, node := range nodes {
		byName[node.Name] = probes[i]
	}
	return byName
}

func (o *Observer) probeNode(ctx context.Context, w *pass.World, node slurm.Node) membership.Probe {
	hostname, err := machine.Hostname(o.host)
	if err != nil {
		return membership.Probe{}
	}
	status, err := slurm.Prober{Host: o.host, Hostname: hostname, Globals: w.Disk.Conf.Globals, Dir: probeDir}.Probe(ctx, node)
	if err != nil {
		return membership.Probe{Silent: errors.Is(err, slurm.ErrSlurmdSilent), MachineUp: errors.Is(err, slurm.ErrSlurmdStopped)}
	}
	return membership.Probe{Status: &status}
}
