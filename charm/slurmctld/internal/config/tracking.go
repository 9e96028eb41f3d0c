package config

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/membership"
)

// chosenTracking returns the operator's own ProctrackType, if there is one.
func (v values) chosenTracking() string {
	return strings.ToLower(v.SlurmConf.Value.Globals.Get("ProctrackType"))
}

// withoutCgroups decides whether the cluster does without cgroups, which containers lack. One setting
// serves every node, so a machine loses its confinement only if the operator has chosen that.
func (s *Settings) withoutCgroups(v values) bool {
	var containers, machines bool
	for _, inContainer := range s.in.InContainer {
		containers, machines = containers || inContainer, machines || !inContainer
	}
	switch chosen := v.chosenTracking(); {
	case strings.Contains(chosen, "cgroup"):
		return false
	case !containers && !machines:
		return v.Container
	case chosen != "" || !containers:
		return containers
	}
	// A node that has no unit to speak for it may be a machine.
	mayBeMachine := func(node membership.LayoutNode) bool { return !s.in.InContainer[node.Name] }
	if v.Container {
		return !machines || len(s.in.Disk.Layout.Nodes) > 0
	}
	return !machines && !slices.ContainsFunc(s.in.Disk.Layout.Nodes, mayBeMachine)
}

// resolveTracking changes how jobs are tracked once that harms none.
func (s *Settings) resolveTracking() {
	next := s.values
	if next.Container = s.withoutCgroups(next); next.Container != s.values.Container && s.unsafe(next) == "" {
		s.values = next
	}
}

// Misfit says why a node does not suit the way in which the cluster tracks jobs, and what the operator
// can do. Both are empty if it does.
func (s *Settings) Misfit(node string) (problem, remedy string) {
	const unconfined = "set ProctrackType=" + trackByParent + " in slurm-conf-parameters to run every node unconfined"
	switch inContainer, chosen := s.in.InContainer[node], s.values.chosenTracking(); {
	case inContainer && !s.values.Container && chosen == "":
		return "it is in a container, where cgroups cannot confine jobs", "remove it, or " + unconfined
	case inContainer && !s.values.Container && !strings.Contains(chosen, "cgroup"):
		return "it is in a container, and the cluster still uses cgroups", "drain every node, and it joins when they are empty"
	case !inContainer && s.values.Container && chosen == "":
		return "its jobs would not be confined, since the cluster was set up for containers",
			"remove the units in containers and drain the other nodes, or " + unconfined
	}
	return "", ""
}
