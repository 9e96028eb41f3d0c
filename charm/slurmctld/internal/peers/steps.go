package peers

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// NamePrimary records which unit looks after the cluster.
type NamePrimary struct {
	Why string
	App App
}

func (s NamePrimary) Describe() step.Description {
	return step.Change("name "+s.App.Primary+" the primary in the peer data", s.Why)
}

func (s NamePrimary) Do(ctx context.Context, env *step.Env) error {
	relation, err := env.Unit.Relation(ctx, Endpoint)
	if err != nil {
		return err
	}
	s.App.Version = Version
	return relation.SetAppData(ctx, s.App)
}

// Announce sets the unit's own databag.
type Announce struct {
	Why  string
	Data Announcement
}

func (s Announce) Describe() step.Description {
	return step.Routine("describe this unit in the peer data", s.Why)
}

func (s Announce) Do(ctx context.Context, env *step.Env) error {
	relation, err := env.Unit.Relation(ctx, Endpoint)
	if err != nil {
		return err
	}
	return relation.SetUnitData(ctx, s.Data)
}
