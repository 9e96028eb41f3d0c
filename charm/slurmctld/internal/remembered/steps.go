package remembered

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Remember sets the unit's own copy, or with ForApplication the application's.
type Remember struct {
	Remembered     peers.Remembered
	ForApplication bool
}

func (s Remember) Describe() step.Description {
	if s.ForApplication {
		return step.Routine("copy the next job id and your drains to the application's peer data", "they must outlive every unit")
	}
	return step.Routine("put the next job id and your drains in the peer data", "they must outlive the state")
}

func (s Remember) Do(ctx context.Context, env *step.Env) error {
	relation, err := env.Unit.Relation(ctx, peers.Endpoint)
	if err != nil {
		return err
	}
	if s.ForApplication {
		return relation.SetAppData(ctx, s.Remembered)
	}
	return relation.SetUnitData(ctx, s.Remembered)
}

// SkipJobIDs keeps the next start of slurmctld from giving out any id below Floor.
type SkipJobIDs struct{ Floor uint32 }

func (s SkipJobIDs) Describe() step.Description {
	return step.Change(fmt.Sprint("give out no job id below ", s.Floor), "the state may lack job ids that were given out")
}

func (s SkipJobIDs) Do(_ context.Context, env *step.Env) error {
	return state.RaiseJobIDs(env.Host, s.Floor)
}
