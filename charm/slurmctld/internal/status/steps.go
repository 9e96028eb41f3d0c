package status

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/lib/juju"
)

// TellLeader publishes what needs an operator on this unit. The unit's own status has it too, so a failure is only logged.
func TellLeader(ctx context.Context, unit *juju.Unit, own juju.Status) {
	var told peers.Problem
	if own.Kind == juju.StatusBlocked {
		told.Problem = own.Message
	}
	relation, err := unit.Relation(ctx, peers.Endpoint)
	if err == nil {
		err = relation.SetUnitData(ctx, told)
	}
	if err != nil && !errors.Is(err, juju.ErrRelationNotFound) {
		unit.Log().Warn("cannot tell the leader of this unit's status", "cause", err)
	}
}
