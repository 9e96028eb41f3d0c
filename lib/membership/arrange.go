package membership

import (
	"cmp"
	"slices"
)

// layOut batches the records into the layout. Whatever was not dropped in this very plan is in it.
func (p *planner) layOut() {
	layout := &p.result.Layout
	layout.Nodes = make([]LayoutNode, 0, len(p.nodes))
	for _, n := range p.nodes {
		if n.dropped {
			continue
		}
		definition := n.record.Definition
		if n.record.Applying {
			definition = *n.record.Next
		}
		byHostname := n.recorded && n.record.Phase != PhaseForeign && applicationOf(n.name) == ""
		layout.Nodes = append(layout.Nodes, LayoutNode{Name: n.name, ByHostname: byHostname, Definition: definition})
	}
	placeholders := p.placeholders()
	picker := picker{nodes: append(slices.Clip(p.nodes), placeholders...), applications: p.desired.Partitions}
	for _, part := range p.partitions {
		part.selected, part.unmatched = picker.pick(part)
	}
	for i, growth := range p.desired.Growth {
		layout.Spares = append(layout.Spares, p.spares(growth, placeholders[i]))
	}
	byDefault := p.defaultPartition()
	for _, part := range p.partitions {
		record := part.record
		p.result.Partitions = append(p.result.Partitions, PartitionStatus{
			Name: part.name, State: record.Written, Default: part == byDefault, Site: record.Spec.Site,
			Closing: record.Closing, Unmatched: part.unmatched, Blockers: part.blockers,
		})
		if !part.dropped {
			layout.Partitions = append(layout.Partitions, LayoutPartition{
				Name: part.name, State: record.Written, Default: part == byDefault,
				Nodes: part.members(), Parameters: record.Spec.Parameters,
			})
		}
	}
}

func (part *partition) members() (names []string) {
	for _, n := range part.selected {
		if n.record.Attached && !n.dropped {
			names = append(names, n.name)
		}
	}
	return names
}

func (p *planner) defaultPartition() *partition {
	rank := func(part *partition) int {
		switch {
		// Slurm would refuse every job that names no partition.
		case part.record.Spec.Site && len(part.selected) == 0:
			return 4
		case part.name == p.desired.DefaultPartition:
			return 0
		case part.record.Spec.Default:
			return 1
		case !part.record.Spec.Site || part.record.Order == 0:
			return 2
		}
		return 3
	}
	open := slices.DeleteFunc(slices.Clone(p.partitions), func(part *partition) bool { return part.record.Closing })
	if len(open) == 0 {
		return nil
	}
	return slices.MinFunc(open, func(a, b *partition) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.record.Order, b.record.Order))
	})
}
