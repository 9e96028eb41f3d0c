package removal

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// StartDaemon starts slurmctld with the files that it has.
type StartDaemon struct{}

func (StartDaemon) Describe() step.Description {
	return step.Change("start slurmctld", "the jobs that this unit waits for need it")
}

func (StartDaemon) Do(ctx context.Context, env *step.Env) error {
	_, err := service.Ensure(ctx, env, env.Daemon)
	env.Note(err)
	return nil
}

// StopIdle has slurmctld save, and stops it if it then still has no open partition and no awaited job.
type StopIdle struct{ OnlyAlive bool }

func (StopIdle) Describe() step.Description {
	return step.Change("stop slurmctld", "its queue is empty")
}

// Do looks again after the save, which takes seconds. A restart in that time opens the partitions,
// and can bring back jobs from an older state.
func (s StopIdle) Do(ctx context.Context, env *step.Env) error {
	env.Note(env.Store.PrepareStop(ctx))
	partitions, err := env.Slurm.Partitions(ctx)
	if err != nil {
		return err
	}
	for _, partition := range partitions {
		if _, isOpen := closedState(partition.State); isOpen {
			env.LeaveOut("partition " + partition.Name + " is open again")
			return nil
		}
	}
	jobs, err := env.Slurm.Jobs(ctx)
	if err != nil {
		return err
	}
	if len(awaitedJobs(jobs, s.OnlyAlive)) > 0 {
		env.LeaveOut("the queue has jobs again")
		return nil
	}
	return env.Daemon.Stop(ctx)
}

// HandOver stops slurmctld, and publishes files that put another unit first.
type HandOver struct {
	To        string
	Published state.Published
}

func (s HandOver) Describe() step.Description {
	return step.Change("stop slurmctld and hand control over to "+s.To, beingRemoved)
}

func (s HandOver) Do(ctx context.Context, env *step.Env) error {
	// The successor starts as soon as it sees the files, so slurmctld must have saved its state by then.
	partitions, err := env.Store.StopForSuccessor(ctx)
	if err != nil {
		return err
	}
	files := s.Published.Files.WithStates(partitions)
	fallback := s.Published.Fallback.WithStates(partitions)
	return env.Store.Publish(state.Published{Files: files, Fallback: fallback})
}

// TakeBack publishes files that list only this unit, and starts slurmctld on them.
type TakeBack struct{ Published state.Published }

func (TakeBack) Describe() step.Description {
	return step.Change("start slurmctld as the only controller", "no other unit has taken control")
}

func (s TakeBack) Do(ctx context.Context, env *step.Env) error {
	if err := env.Daemon.Stop(ctx); err != nil {
		return err
	}
	if err := env.Store.Publish(s.Published); err != nil {
		return err
	}
	return service.Restart(ctx, env)
}
