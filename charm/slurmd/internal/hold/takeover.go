package hold

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// TakeOver records that slurmd serves next from now on. While the machine has jobs of an earlier node or cluster,
// which the new slurmd would abandon, it returns a waiting status instead.
func (n Node) TakeOver(ctx context.Context, next daemon.Served) error {
	h := n.Unit.Host()
	last, err := daemon.ServedFile.Load(h)
	if err != nil || last == next {
		return err
	}
	if last.Node == "" {
		// The record is missing or damaged, so only slurmd's command line can name an earlier node.
		last = next
		last.Node, err = daemon.ServedNode(h)
		if err != nil {
			return err
		}
	}
	sameNode := last.Node == next.Node
	sameCluster := last.Cluster == next.Cluster
	if last.Node != "" && (!sameNode || !sameCluster) {
		work := local.ReadJobs(ctx, h, last.Node).Work()
		if blocksTakeover(work.Level, sameCluster) {
			return waitingForEarlier(work)
		}
	}
	if !sameNode && sameCluster && local.Slurmd(h).Managed() {
		if err := n.checkEarlierNode(ctx, last, next); err != nil {
			return err
		}
	}
	return daemon.ServedFile.Save(h, next)
}

// checkEarlierNode asks Slurm about the node that slurmd still serves here, since that node may be part of a
// job without running a process of the job.
func (n Node) checkEarlierNode(ctx context.Context, last, next daemon.Served) error {
	// The earlier slurmd will never reach a controller that has moved, so starting it would not help.
	moved := last.Server != "" && last.Server != next.Server
	earlier := leavingNode{
		host:       n.Unit.Host(),
		name:       last.Node,
		gate:       n.Gate,
		wait:       wait{reason: membership.CauseLeaving.Reason(""), needsSlurmd: !moved},
		controller: func(context.Context) controllerFate { return controllerUnknown },
	}
	seen, result := earlier.check(ctx)
	switch work := shared.WorkOf(seen.jobs); {
	case work.Level != shared.Idle:
		return waitingForEarlier(work)
	case !seen.answered() && !moved && !result.masked && seen.silence.mayBeAllocated():
		return juju.Waiting("waiting for slurmctld: it must confirm that the earlier node %s has no job", last.Node)
	}
	return nil
}
