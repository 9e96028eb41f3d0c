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
	const failure = "cannot save what is left of each allocation"
	env.Warn(failure, latestFile.Save(env.Host, s.Record))
	// Both are compared as they are read back, since JSON keeps no empty map and no time's location.
	latest, latestErr := latestFile.Load(env.Host)
	lasting, lastingErr := Stored.Load(env.Store)
	isSaved := latestErr == nil && lastingErr == nil && latest.Read.Equal(s.Record.Read) && latest.isLike(lasting)
	if !isSaved {
		env.Warn(failure, Stored.Save(env.Store, s.Record))
	}
	return nil
}
