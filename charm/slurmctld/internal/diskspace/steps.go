package diskspace

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// SetReserve gives a reserve a size. With 0 it releases the reserve.
type SetReserve struct {
	Reserve state.Reserve
	Size    int64
}

func (s SetReserve) Describe() step.Description {
	if s.Size == 0 {
		return step.Change("delete "+string(s.Reserve), "slurmctld needs the space to save its state")
	}
	what := fmt.Sprintf("hold %d MiB back in %s", s.Size>>20, s.Reserve)
	return step.Change(what, "slurmctld must be able to save once the disk is full")
}

func (s SetReserve) Do(_ context.Context, env *step.Env) error {
	env.Warn("cannot set the reserve of disk space", env.Store.SetReserve(s.Reserve, s.Size))
	return nil
}

// CheckSave asks slurmctld to save its jobs, and reports it if slurmctld does not.
type CheckSave struct{}

func (CheckSave) Describe() step.Description {
	return step.Change("have slurmctld save its jobs", "it has not done so for longer than it should")
}

func (CheckSave) Do(ctx context.Context, env *step.Env) error {
	err := env.Store.RequireSave(ctx)
	env.Note(live.AsNoAnswer(err))
	return nil
}
