package membership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// layOut turns the records into the layout. Whatever was not dropped in this very plan is in it.
func (p *planner) layOut() {
	layout := &p.result.Layout
	layout.Nodes = make([]LayoutNode, 0, len(p.nodes))
	attached := make([]*node, 0, len(p.nodes))
	for _, n := range p.nodes {
		if n.dropped {
			continue
		}
		definition := n.record.Definition
		if n.record.Applying {
			definition = *n.record.Next
		}
		layout.Nodes = append(layout.Nodes, LayoutNode{Name: n.name, Definition: definition})
		if n.record.Attached {
			attached = append(attached, n)
		}
	}
	byDefault := p.defaultPartition()
	for _, part := range p.partitions {
		record := part.record
		p.result.Partitions = append(p.result.Partitions, PartitionStatus{
			Name: part.name, State: record.Written, Default: part == byDefault, Site: record.Spec.Site,
			Closing: record.Closing, Blockers: part.blockers,
		})
		if !part.dropped {
			layout.Partitions = append(layout.Partitions, LayoutPartition{
				Name: part.name, State: record.Written, Default: part == byDefault,
				Nodes: part.members(attached), Parameters: record.Spec.Parameters,
			})
		}
	}
}

func (part *partition) members(attached []*node) []string {
	spec := part.record.Spec
	everything := spec.Site && strings.EqualFold(spec.Selector, "ALL")
	selected := map[string]bool{}
	if spec.Site && !everything {
		// A selector that cannot be read selects nothing, which costs no job.
		names, _ := hostlist.Expand(spec.Selector)
		for _, name := range names {
			selected[name] = true
		}
	}
	var members []string
	for _, n := range attached {
		if everything || selected[n.name] || n.record.Partition == part.name {
			members = append(members, n.name)
		}
	}
	return members
}

func (p *planner) defaultPartition() *partition {
	rank := func(part *partition) int {
		switch {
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
