package membership

import (
	"slices"
	"strconv"
	"strings"
)

// Growth is an application that may get more nodes. Slurm refuses a job that no node in slurm.conf could
// run, so spares stand in for the nodes to come. They are FUTURE nodes, which Slurm hides and never contacts.
type Growth struct {
	Application string
	SiteOnly    bool
	// Max is the number of nodes and spares together.
	Max int
	// Resources and Labels are as in a [Definition].
	Resources, Labels string
}

// Spares is the spares of one application.
type Spares struct {
	Application string
	Nodes       []LayoutNode
	// Partitions are those that a new node would be in, even if no spare is left.
	Partitions []string
}

// sparePrefix begins with an underscore, which no real node's name may.
const sparePrefix = "_next-"

// IsSpare reports whether a node's name is that of a spare. [Observed] must leave those out.
func IsSpare(name string) bool { return strings.HasPrefix(name, sparePrefix) }

// placeholders returns a made-up node for each growing application. The partitions that select it get the application's spares.
func (p *planner) placeholders() (nodes []*node) {
	for _, growth := range p.desired.Growth {
		name := sparePrefix + growth.Application + "-"
		nodes = append(nodes, &node{name: name, record: nodeRecord{
			Phase: PhaseActive, Partition: growth.Application, SiteOnly: growth.SiteOnly, Definition: Definition{Hostname: name, Labels: growth.Labels},
		}})
	}
	return nodes
}

func (p *planner) spares(growth Growth, placeholder *node) Spares {
	spares := Spares{Application: growth.Application}
	count := growth.Max
	for _, n := range p.nodes {
		if n.record.Partition == growth.Application && n.record.Attached && !n.dropped {
			count--
		}
	}
	for i := range count {
		name := placeholder.name + strconv.Itoa(i+1)
		spares.Nodes = append(spares.Nodes, LayoutNode{Name: name, Definition: Definition{
			Hostname: name, Address: departedAddress, Resources: growth.Resources + " State=FUTURE", Labels: growth.Labels,
		}})
	}
	for _, part := range p.partitions {
		if !part.dropped && slices.Contains(part.selected, placeholder) {
			spares.Partitions = append(spares.Partitions, part.name)
		}
	}
	return spares
}

// WithSpares returns the layout as slurm.conf is to have it, with the spares among the nodes.
func (l Layout) WithSpares() Layout {
	if len(l.Spares) == 0 {
		return l
	}
	whole := Layout{Nodes: slices.Clone(l.Nodes), Partitions: slices.Clone(l.Partitions)}
	for _, spares := range l.Spares {
		whole.Nodes = append(whole.Nodes, spares.Nodes...)
		for i, partition := range whole.Partitions {
			if !slices.Contains(spares.Partitions, partition.Name) {
				continue
			}
			whole.Partitions[i].Nodes = slices.Clone(partition.Nodes)
			for _, spare := range spares.Nodes {
				whole.Partitions[i].Nodes = append(whole.Partitions[i].Nodes, spare.Name)
			}
		}
	}
	return whole
}
