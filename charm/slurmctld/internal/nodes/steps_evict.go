package nodes

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// moveTimeout covers the time for which a requeued job is still completing, and cannot be moved.
const moveTimeout = 30 * time.Second

// Evict requeues, moves and cancels jobs.
type Evict struct {
	Evictions []Eviction
	// Moved gives the new partitions of each job or array that moves whole. Ledger notes them if every part did move.
	Moved  map[uint32][]string
	Ledger state.Ledger

	// Errs is set by Do, with the failure of each eviction or nil.
	Errs []error
}

func (s *Evict) Describe() step.Description {
	return step.Change("evict "+words.Count(len(s.Evictions), "job"), step.Requested)
}

func (s *Evict) Do(ctx context.Context, env *step.Env) error {
	s.Errs = make([]error, len(s.Evictions))
	// Pending jobs move first, or they would start on the nodes that the requeues free.
	for i, e := range s.Evictions {
		if e.MoveTo != nil && !e.Requeue {
			s.Errs[i] = env.Slurm.MoveJob(ctx, e.Job.ID, e.MoveTo)
		}
	}
	s.requeueAndCancel(ctx, env.Slurm)
	s.moveTheRest(ctx, env)

	moved := maps.Clone(s.Moved)
	for i, e := range s.Evictions {
		if s.Errs[i] != nil {
			delete(moved, e.Job.Family)
		}
	}
	for family, partitions := range moved {
		s.Ledger.Moved(family, partitions)
	}
	env.Warn("cannot note the jobs that were moved", saveAgain(env, s.Ledger))
	env.Unit.ReconcileAgain()
	return nil
}

func (s *Evict) requeueAndCancel(ctx context.Context, client *slurm.Client) {
	outcomes := map[string]error{}
	for i, e := range s.Evictions {
		// A heterogeneous job is requeued or cancelled whole, through its leader.
		id := e.Job.ID
		if e.Job.HetLeader != 0 {
			id = strconv.FormatUint(uint64(e.Job.HetLeader), 10)
		}
		_, isDone := outcomes[id]
		switch {
		case isDone:
		case e.Requeue:
			outcomes[id] = client.Requeue(ctx, id)
		case e.Cancel:
			outcomes[id] = client.Cancel(ctx, id)
		}
		s.Errs[i] = errors.Join(s.Errs[i], outcomes[id])
	}
}

// moveTheRest moves the jobs that were requeued, and the pending jobs that Slurm turned away for the moment.
func (s *Evict) moveTheRest(ctx context.Context, env *step.Env) {
	clock := env.Host.Clock
	deadline := clock.Now().Add(moveTimeout)
	for i, e := range s.Evictions {
		wasRequeued := e.Requeue && s.Errs[i] == nil
		wasTurnedAway := !e.Requeue && s.Errs[i] != nil
		if e.MoveTo == nil || !wasRequeued && !wasTurnedAway {
			continue
		}
		poll := host.Poll{Interval: time.Second, Timeout: deadline.Sub(clock.Now())}
		_, _ = poll.Until(ctx, clock, func() (bool, error) {
			s.Errs[i] = env.Slurm.MoveJob(ctx, e.Job.ID, e.MoveTo)
			return s.Errs[i] == nil, nil
		})
	}
}
