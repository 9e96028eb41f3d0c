package slurmd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/present"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// takeOver waits for the jobs of an earlier node or cluster, which a new slurmd would abandon.
func (w *worker) takeOver(ctx context.Context, next daemon.Served) error {
	h := w.unit.Host()
	last, err := daemon.ServedFile.Load(h)
	if err != nil || last == next {
		return err
	}
	if last.Node != "" && (last.Node != next.Node || last.Cluster != next.Cluster) {
		// A finished job may never reach another cluster's controller, so only this one's is waited for.
		if work := health.LocalJobs(ctx, h, last.Node).Work(); work.Level == decide.Working || work.Level == decide.Reporting && last.Cluster == next.Cluster {
			return juju.Waiting("waiting for %s, started here under an earlier unit or controller", present.Work(work))
		}
	}
	if last.Node != next.Node && last.Cluster == next.Cluster && w.daemon.Managed() {
		if err := w.awaitEarlierNode(ctx, last, next); err != nil {
			return err
		}
	}
	return daemon.ServedFile.Save(h, next)
}

// awaitEarlierNode asks Slurm about the node that slurmd still serves here, since that may be part of a
// job without having a process of it.
func (w *worker) awaitEarlierNode(ctx context.Context, last, next daemon.Served) error {
	// The earlier slurmd will never reach a controller that has moved, so it is not started for that.
	moved := last.Server != "" && last.Server != next.Server
	earlier := leavingNode{
		host: w.unit.Host(), name: last.Node, controller: controllerUnknown,
		hold: decide.Hold{Reason: membership.CauseLeaving.Reason(""), NeedsSlurmd: !moved},
	}
	look, verdict := earlier.look(ctx)
	switch work := decide.WorkOf(look.Jobs); {
	case work.Level != decide.Idle:
		return juju.Waiting("waiting for %s, started here under an earlier unit or controller", present.Work(work))
	case !look.Answered() && !moved && !verdict.Work.Masked && look.MayBeAllocated():
		return juju.Waiting("waiting for slurmctld: it must confirm that the earlier node %s has no job", last.Node)
	}
	return nil
}
