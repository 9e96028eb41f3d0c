package membership

import (
	"cmp"
	"slices"
)

// unhealthy also counts a node that its own check has drained, since Slurm shows that before Juju does.
func (n *node) unhealthy() bool {
	if n.member == nil {
		return false
	}
	return n.member.Health == Unhealthy || n.drainedForHealth() && (n.member.Health == Unchecked || !n.record.Doubted)
}

// drainedForHealth is false for a node that is DOWN and not drained: Slurm has set it down, and kept the reason of an old drain.
func (n *node) drainedForHealth() bool {
	if n.outBy != ByMuster || !n.seen.Drained() {
		return false
	}
	cause, _ := CauseOf(n.seen.Reason)
	return cause == CauseHealth
}

func (n *node) healthDetail() string {
	if n.member.Health != Unhealthy {
		return cmp.Or(detailOf(n.seen.Reason, CauseHealth), "a check failed")
	}
	return cmp.Or(n.member.HealthDetail, "a check failed")
}

// limitHealthDrains spares the unhealthy nodes beyond each partition's limit, so that a bad check
// cannot empty it. Those drained first stay drained.
func (p *planner) limitHealthDrains() {
	candidates := map[string][]*node{}
	for _, n := range p.nodes {
		if !n.wanted() || !n.recorded {
			continue
		}
		n.record.Doubted = n.member.Health != Healthy || n.record.Doubted && n.drainedForHealth()
		if cause, _ := n.cause(); cause == CauseHealth && n.outBy != ByOperator {
			candidates[n.record.Partition] = append(candidates[n.record.Partition], n)
		}
	}
	for name, nodes := range candidates {
		limit, limited := p.desired.HealthLimits[name]
		if !limited {
			continue
		}
		slices.SortStableFunc(nodes, drainedFirst)
		drained := min(max(limit, 1), len(nodes))
		for _, n := range nodes[drained:] {
			n.spared = true
		}
	}
}

func drainedFirst(a, b *node) int {
	first := a.drainedForHealth()
	second := b.drainedForHealth()
	switch {
	case first && second:
		return a.seen.ReasonTime.Compare(b.seen.ReasonTime)
	case first:
		return -1
	case second:
		return 1
	}
	return 0
}
