package membership

import (
	"fmt"
	"slices"
)

// Phase is where a node stands in its life.
type Phase string

// The phases of a node.
const (
	// PhaseNew nodes have never been ready.
	PhaseNew    Phase = "new"
	PhaseActive Phase = "active"
	// PhaseDraining nodes have left and still run jobs.
	PhaseDraining Phase = "draining"
	// PhasePurging nodes have left and wait for the last record that names them.
	PhasePurging Phase = "purging"
	// PhaseForeign nodes were defined by someone else. They are kept and never commanded.
	PhaseForeign Phase = "foreign"

	phaseGone Phase = "gone"
)

// successors returns the phases that may follow p, and nil if p is no phase that a ledger can hold.
func (p Phase) successors() []Phase {
	switch p {
	case PhaseNew:
		return []Phase{PhaseActive, PhaseDraining}
	case PhaseActive:
		return []Phase{PhaseNew, PhaseDraining}
	case PhaseDraining:
		return []Phase{PhaseNew, PhaseActive, PhasePurging}
	case PhasePurging:
		return []Phase{PhaseNew, PhaseActive, PhaseDraining, phaseGone}
	case PhaseForeign:
		return []Phase{PhaseNew, phaseGone}
	default:
		return nil
	}
}

// Leaving reports whether the node is on its way out.
func (p Phase) Leaving() bool { return p == PhaseDraining || p == PhasePurging }

// move is the only way in which a phase changes. A move that the lifecycle lacks sets the node aside.
func (p *planner) move(n *node, to Phase) {
	from := n.record.Phase
	switch {
	case from == to:
	case slices.Contains(from.successors(), to):
		n.record.Phase = to
	default:
		p.setNodeAside(n, fmt.Sprintf("it cannot go from %s to %s", from, to), rebuildRemedy)
	}
}
