package nodes

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// nodeKeys is the keys of a node's line of slurm.conf, apart from its name and address.
type nodeKeys struct{ resources, labels string }

// Define turns what each compute unit has published into its Definition. The installed Slurm parses
// any keys that slurm.conf does not hold yet, so that one bad node cannot spoil the whole file.
func Define(ctx context.Context, h host.Host, relations []model.Relation, defined membership.Layout) {
	definer := nodeconf.Definer{}
	verdicts := map[nodeKeys]error{}
	for i := range defined.Nodes {
		verdicts[nodeKeys{defined.Nodes[i].Resources, defined.Nodes[i].Labels}] = nil
	}
	for _, relation := range relations {
		for i := range relation.Units {
			unit := &relation.Units[i]
			if unit.Err != nil || unit.Node.Version == 0 {
				continue
			}
			unit.Definition, unit.Invalid = definer.Define(unit.Node)
			if unit.Invalid != nil {
				continue
			}
			_, labels := nodeconf.SplitSwitch(unit.Definition.Labels)
			line := nodeKeys{unit.Definition.Resources, labels}
			if _, isJudged := verdicts[line]; !isJudged {
				verdicts[line] = slurmcheck.Reader{Host: h}.CheckRecord(ctx, "NodeName=probe "+line.resources+" "+line.labels)
			}
			unit.Invalid = verdicts[line]
		}
	}
}

const concurrentProbes = 64

// Probe asks the slurmds that the planner wants to hear from. With sweep, it also searches for jobs without a process.
func Probe(ctx context.Context, h host.Host, reading *live.Slurm, disk *state.Disk, sweep bool) map[string]membership.Probe {
	asked := membership.ToProbe(reading.Observed, disk.Ledger.Ledger, h.Clock.Now(), sweep)
	probes := make([]membership.Probe, len(asked))
	var group errgroup.Group
	group.SetLimit(concurrentProbes)
	for i, node := range asked {
		ask := func() error {
			probes[i] = probeNode(ctx, h, disk.Conf.Globals, node)
			return nil
		}
		if h.Concurrent {
			group.Go(ask)
		} else {
			_ = ask()
		}
	}
	_ = group.Wait()
	byName := make(map[string]membership.Probe, len(asked))
	for i, node := range asked {
		byName[node.Name] = probes[i]
	}
	return byName
}

func probeNode(ctx context.Context, h host.Host, globals slurmconf.Params, node slurm.Node) membership.Probe {
	hostname, err := machine.Hostname(h)
	if err != nil {
		return membership.Probe{}
	}
	prober := slurm.Prober{Host: h, Hostname: hostname, Globals: globals, Dir: paths.BootDir}
	answer, err := prober.Probe(ctx, node)
	if err != nil {
		return membership.Probe{Silent: errors.Is(err, slurm.ErrSlurmdSilent), MachineUp: errors.Is(err, slurm.ErrSlurmdStopped)}
	}
	return membership.Probe{Status: &answer}
}
