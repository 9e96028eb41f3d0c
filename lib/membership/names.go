package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// settleName leaves a name with the member that had it first, and keeps the others out.
func (p *planner) settleName(n *node) {
	if len(n.rivals) == 0 {
		return
	}
	rank := func(member *Member) int {
		switch {
		case n.recorded && member.Instance == n.record.Instance:
			return 0
		case n.defined != nil && member.Address == n.defined.Address:
			return 1
		// A unit starts slurmd under its own name without asking.
		case member.namedAfterUnit():
			return 2
		}
		return 3
	}
	members := slices.Concat(n.rivals, []*Member{n.member})
	slices.SortFunc(members, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), hostlist.Compare(a.Unit, b.Unit))
	})
	n.member = members[0]
	for _, rival := range members[1:] {
		p.setAside(rival.Unit, fmt.Sprintf("the node name %s belongs to %s", n.name, n.member.Unit), "remove one of the two units")
	}
}

// leaveUndecidedUnits leaves alone the nodes of undecided units. In a rebuilt ledger, any node without a unit may be one of those.
func (p *planner) leaveUndecidedUnits() {
	if len(p.desired.UndecidedUnits) == 0 {
		return
	}
	undecided := make(map[string]bool, len(p.desired.UndecidedUnits))
	for _, unit := range p.desired.UndecidedUnits {
		undecided[unit] = true
	}
	for _, n := range p.nodes {
		unclaimed := n.record.Unit == "" && n.member == nil && n.record.Phase != PhaseForeign && (n.recorded || p.before.Version == 0)
		n.leaveAlone = n.leaveAlone || undecided[n.record.Unit] || unclaimed
		n.awaitsUnit = p.decided && undecided[n.record.Unit] && n.recorded && n.seen != nil
	}
}

// noteFormerMachine remembers the registration of a replaced machine, so that it is not taken for the new machine's.
func (n *node) noteFormerMachine() {
	switch former := n.record.FormerStart; {
	case n.seen == nil:
		n.record.FormerStart = nil
	case n.seen.Address != n.member.Address && (n.replaced() || former != nil):
		n.record.FormerStart = new(n.seen.SlurmdStartTime.UTC())
	case former != nil && n.responds() && !n.seen.SlurmdStartTime.Equal(*former):
		n.record.FormerStart = nil
	}
}

// formerInstance stands for a machine whose own instance the ledger has forgotten.
const formerInstance = "former"

// yieldToFormerMachine takes a replacement back if the old machine has got a job before Slurm has loaded the new address.
func (n *node) yieldToFormerMachine() {
	if n.record.FormerStart != nil && n.seen != nil && n.seen.Address != n.member.Address && n.occupied() {
		n.record.Instance = formerInstance
		n.record.Definition.Address = n.seen.Address
	}
}

func (m *Member) namedAfterUnit() bool { return strings.Replace(m.Unit, "/", "-", 1) == m.Name }
