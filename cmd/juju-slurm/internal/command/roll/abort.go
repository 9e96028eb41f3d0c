package roll

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// abort ends the unfinished roll of the targets. A node whose work has begun stays drained, since
// it may be broken or about to reboot.
func abort(ctx context.Context, s engine.Session, targets []string) (engine.Result, error) {
	snapshot, err := s.Cluster.ObserveSlurm(ctx, nil)
	if err != nil {
		return nil, err
	}
	all, err := selectTargets(snapshot, targets)
	if err != nil {
		return nil, err
	}
	nodes := cluster.Filter(all, tag.InRoll)
	outcome := engine.NewOutcome(nodes, nil, rolling.StageOf)
	if err := s.Release(ctx, outcome, nodes, afterAbort); err != nil {
		return outcome, err
	}
	if kept := cluster.Filter(nodes, workHasBegun); len(kept) > 0 {
		outcome.Set(kept, rolling.Failed)
		s.Preview.Say("The work had begun there. To lift that drain once all is well:")
		s.Preview.Print(fmt.Sprintf("  juju run -m %s %s set-maintenance %s drain=false",
			engine.Quote(snapshot.Model), snapshot.Controller, engine.Quote("nodes="+hostlist.Compress(cluster.Names(kept)))))
	}
	return outcome, nil
}

func workHasBegun(n cluster.Node) bool {
	stage := rolling.StageOf(n)
	return stage == rolling.Acting || stage == rolling.Failed
}

func afterAbort(n cluster.Node) cluster.Maintenance {
	if workHasBegun(n) {
		return cluster.Maintenance{Drain: true, Tag: "left by an aborted roll"}
	}
	return cluster.Maintenance{}
}
