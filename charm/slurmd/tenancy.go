package slurmd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// tenancy is what this machine's slurmd was last started as. It outlives the unit.
type tenancy struct {
	Node string `json:"node"`
	// Cluster is the id of the controller's secret.
	Cluster string `json:"cluster"`
	// Server is the controller's address and port.
	Server string `json:"server,omitempty"`
	// WithController is set if slurmctld runs on this machine too.
	WithController bool `json:"with-controller,omitempty"`
}

var tenancyFile = stored.File[tenancy]{Path: stored.Dir + "/tenancy.json", Version: 1}

// takeOver waits for the jobs of an earlier node or cluster, which a new slurmd would abandon.
func (w *worker) takeOver(ctx context.Context, next tenancy) error {
	h := w.unit.Host()
	last, err := tenancyFile.Load(h)
	if err != nil || last == next {
		return err
	}
	if last.Node != "" && (last.Node != next.Node || last.Cluster != next.Cluster) {
		// A finished job may never reach another cluster's controller, so only this one's is waited for.
		if work := lookForWork(ctx, h, last.Node); work.level == working || work.level == reporting && last.Cluster == next.Cluster {
			return juju.Waiting("waiting for %s, started here under an earlier unit or controller", work.name())
		}
	}
	if last.Node != next.Node && last.Cluster == next.Cluster && w.daemon.Managed() {
		if err := w.awaitEarlierNode(ctx, last, next); err != nil {
			return err
		}
	}
	return tenancyFile.Save(h, next)
}

// awaitEarlierNode asks Slurm about the node that slurmd still serves here, since that may be part of a
// job without having a process of it.
func (w *worker) awaitEarlierNode(ctx context.Context, last, next tenancy) error {
	h := w.unit.Host()
	earlier := drain{host: h, node: last.Node, reason: membership.CauseLeaving.Reason("")}
	found, slurmErr := earlier.askSlurm(ctx)
	switch {
	case slurmErr == nil && found.level != idle:
		return juju.Waiting("waiting for %s, started here under an earlier unit or controller", found.name())
	// The earlier slurmd will never reach a controller that has moved.
	case slurmErr == nil, last.Server != "" && last.Server != next.Server:
		return nil
	case !revive(ctx, w.daemon) && mayBeAllocated(ctx, h, slurmErr):
		return juju.Waiting("waiting for slurmctld: it must confirm that the earlier node %s has no job", last.Node)
	}
	return nil
}
