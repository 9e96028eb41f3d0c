package scaling

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Save replaces the record.
type Save struct {
	Why    string
	Record Record
}

func (s Save) Describe() step.Description { return step.Change("save the autoscalers' record", s.Why) }

func (s Save) Do(_ context.Context, env *step.Env) error { return Stored.Save(env.Store, s.Record) }
