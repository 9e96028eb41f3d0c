package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/apply"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/present"
	"github.com/muster-hpc/muster/lib/juju"
)

func createBackup(ctx context.Context, unit *juju.Unit, intent pass.CreateBackup) (backup.CreateResult, error) {
	return present.Backup(actOnClosedQueue(ctx, unit, intent))
}

func restore(ctx context.Context, unit *juju.Unit, intent pass.Restore) (present.RestoreResult, error) {
	return present.Restored(actOnClosedQueue(ctx, unit, intent))
}

// actOnClosedQueue decides an action a second time if its first decision was to close the partitions.
func actOnClosedQueue(ctx context.Context, unit *juju.Unit, intent pass.Intent) (*pass.Decision, pass.Outcome) {
	observer := observe.New(unit)
	decision := decide.Action(observer.World(ctx, pass.Earlier{}, intent))
	outcome := apply.Decision(ctx, unit, decision)
	if !outcome.Again {
		return decision, outcome
	}
	decision = decide.Action(observer.World(ctx, pass.Earlier{}.After(outcome), intent))
	return decision, apply.Decision(ctx, unit, decision)
}
