package nodes

import (
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// ShowsNewDeparture reports a node that its unit has drained in order to leave, although a model shows that unit
// staying. That model is then too old to plan from: the drain would look like one whose cause has passed.
func ShowsNewDeparture(m *model.Model, seen []slurm.Node) bool {
	staying := m.StayingNodes()
	return slices.ContainsFunc(seen, func(node slurm.Node) bool {
		cause, _ := membership.CauseOf(node.Reason)
		return cause == membership.CauseLeaving && staying[node.Name]
	})
}

// NeedsReservations reports that something may be leaving. Reservations can only hold back a departure, so most
// passes need not read them. The planner lets nothing go while they are unread.
func NeedsReservations(m *model.Model, reading *live.Slurm, ledger membership.Ledger) bool {
	staying := 0
	for _, relation := range m.Compute {
		staying += len(relation.Units)
	}
	return reading.Known && (len(reading.Nodes) > staying || ledger.Shrinking())
}
