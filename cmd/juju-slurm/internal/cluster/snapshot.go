package cluster

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Snapshot is the controller's plan, with what Juju says of the units.
type Snapshot struct {
	Model string
	// Controller is the primary unit.
	Controller string
	Plan       report.Plan
	// Nodes are in natural order.
	Nodes []Node
	Units map[string]Unit

	index map[string]int
}

// Node is a node of the plan.
type Node struct {
	report.Node
	// Lost and Dying are copied from the node's unit.
	Lost, Dying bool
}

// NewSnapshot joins a plan to the model's applications.
func NewSnapshot(model, controller string, plan report.Plan, applications []Application) *Snapshot {
	s := &Snapshot{Model: model, Controller: controller, Plan: plan, Units: unitsOf(applications), index: map[string]int{}}
	for _, node := range plan.Nodes {
		unit := s.Units[node.Unit]
		s.Nodes = append(s.Nodes, Node{Node: node, Lost: unit.Lost, Dying: unit.Dying})
	}
	slices.SortFunc(s.Nodes, func(a, b Node) int { return hostlist.Compare(a.Name, b.Name) })
	for i, node := range s.Nodes {
		s.index[node.Name] = i
	}
	return s
}

func unitsOf(applications []Application) map[string]Unit {
	units := map[string]Unit{}
	for _, application := range applications {
		for _, unit := range application.Units {
			units[unit.Name] = unit
		}
	}
	return units
}

// Node returns the node of that name.
func (s *Snapshot) Node(name string) (Node, bool) {
	i, exists := s.index[name]
	if !exists {
		return Node{}, false
	}
	return s.Nodes[i], true
}

// Application returns the name of the node's application, or "" if it has none.
func (n Node) Application() string {
	application, _, _ := strings.Cut(n.Unit, "/")
	return application
}

// HeldByOperator reports whether an operator's own drain keeps the node out of service.
func (n Node) HeldByOperator() bool { return n.Holder == "operator" }

// Going reports whether the node is leaving, or will be once the controller hears that its unit is.
func (n Node) Going() bool { return n.Leaving || n.Dying }

// Cleared reports whether the node is drained for maintenance, has no job, and can get none.
func (n Node) Cleared() bool { return n.Maintenance && n.Empty }

// HasState reports whether Slurm's state has this word as its base or among its flags.
func (n Node) HasState(word string) bool { return slices.Contains(strings.Split(n.State, "+"), word) }

// Without returns the nodes that drop does not accept.
func Without(nodes []Node, drop func(Node) bool) []Node {
	return Filter(nodes, func(n Node) bool { return !drop(n) })
}

// Filter returns the nodes that keep accepts.
func Filter(nodes []Node, keep func(Node) bool) []Node {
	var kept []Node
	for _, node := range nodes {
		if keep(node) {
			kept = append(kept, node)
		}
	}
	return kept
}

// Names returns the names of nodes.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// UnitNames returns the units of those nodes that have one.
func UnitNames(nodes []Node) []string {
	var names []string
	for _, node := range nodes {
		if node.Unit != "" {
			names = append(names, node.Unit)
		}
	}
	return names
}

// JobsOn returns those of the plan's running jobs that use any of the nodes.
func (s *Snapshot) JobsOn(nodes []Node) []report.Job {
	wanted := map[string]bool{}
	for _, node := range nodes {
		wanted[node.Name] = true
	}
	var jobs []report.Job
	for _, job := range s.Plan.Running {
		names, err := hostlist.Expand(job.Nodes)
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return wanted[name] }) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// List names nodes within a sentence.
func List(nodes []Node) string { return words.Names(Names(nodes)) }
