package allocations

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Save replaces the record. If it cannot, the limits are still kept.
type Save struct{ Record Record }

func (Save) Describe() step.Description {
	return step.Routine("save what is left of each allocation", "the metrics show it")
}

func (s Save) Do(_ context.Context, env *step.Env) error {
	env.Warn("cannot save what is left of each allocation", Stored.Save(env.Store, s.Record))
	return nil
}
