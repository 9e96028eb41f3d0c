package apply

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// movePatience covers the time for which a requeued job is still completing, and cannot be moved.
const movePatience = 30 * time.Second

func (a *applier) evict(ctx context.Context, step pass.EvictJobs) {
	errs := make([]error, len(step.Evictions))
	// Pending jobs move first, or they would start on the nodes that the requeues free.
	for i, e := range step.Evictions {
		if e.MoveTo != nil && !e.Requeue {
			errs[i] = a.slurm.MoveJob(ctx, e.Job.ID, e.MoveTo)
		}
	}
	a.requeueAndCancel(ctx, step.Evictions, errs)
	moved, deadline := maps.Clone(step.Moved), a.host.Clock.Now().Add(movePatience)
	for i, e := range step.Evictions {
		// Still to move are the jobs that were requeued, and pending ones that Slurm turned away for the moment.
		if e.MoveTo != nil && e.Requeue == (errs[i] == nil) {
			errs[i] = a.moveBy(ctx, e, deadline)
		}
		if errs[i] != nil {
			delete(moved, e.Job.Family)
		}
	}
	for family, partitions := range moved {
		step.Ledger.Moved(family, partitions)
	}
	if err := a.saveChanged(step.Ledger); err != nil {
		a.unit.Log().Warn("cannot note the jobs that were moved", "cause", err)
	}
	a.outcome.Evictions = errs
	a.unit.ReconcileAgain()
}

func (a *applier) requeueAndCancel(ctx context.Context, evictions []pass.Eviction, errs []error) {
	outcomes := map[string]error{}
	for i, e := range evictions {
		// A heterogeneous job is requeued or cancelled whole, through its leader.
		id := e.Job.ID
		if e.Job.HetLeader != 0 {
			id = strconv.FormatUint(uint64(e.Job.HetLeader), 10)
		}
		if _, done := outcomes[id]; !done && e.Requeue {
			outcomes[id] = a.slurm.Requeue(ctx, id)
		} else if !done && e.Cancel {
			outcomes[id] = a.slurm.Cancel(ctx, id)
		}
		errs[i] = errors.Join(errs[i], outcomes[id])
	}
}

func (a *applier) moveBy(ctx context.Context, e pass.Eviction, deadline time.Time) error {
	for {
		err := a.slurm.MoveJob(ctx, e.Job.ID, e.MoveTo)
		if err == nil || a.host.Clock.Now().After(deadline) || a.host.Clock.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}
