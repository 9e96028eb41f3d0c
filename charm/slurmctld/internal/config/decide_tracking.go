package config

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/membership"
)

// chosenTracking returns the operator's own ProctrackType, if there is one.
func chosenTracking(v conffile.Values) string {
	return strings.ToLower(v.SlurmConf.Value.Globals.Get("ProctrackType"))
}

// withoutCgroups decides whether the cluster does without cgroups, which containers lack. One setting
// serves every node, so a machine loses its confinement only if the operator has chosen that.
func (r *resolver) withoutCgroups(v conffile.Values) bool {
	var hasContainers, hasMachines bool
	for _, inContainer := range r.compute.InContainer {
		hasContainers = hasContainers || inContainer
		hasMachines = hasMachines || !inContainer
	}
	chosen := chosenTracking(v)
	defined := r.Disk.Conf.Layout.Nodes
	switch {
	case strings.Contains(chosen, "cgroup"):
		return false
	case !hasContainers && !hasMachines:
		return v.Container
	case chosen != "" || !hasContainers:
		return hasContainers
	case v.Container:
		return !hasMachines || len(defined) > 0
	}
	// Until its unit reports, assume that a node is not a container.
	mayBeMachine := func(node membership.LayoutNode) bool { return !r.compute.InContainer[node.Name] }
	return !hasMachines && !slices.ContainsFunc(defined, mayBeMachine)
}

// resolveTracking changes how jobs are tracked, once that harms no job.
func (r *resolver) resolveTracking() {
	next := r.Values
	next.Container = r.withoutCgroups(next)
	if next.Container == r.Values.Container {
		return
	}
	if key, _ := r.harm(next); key == "" {
		r.Values = next
	}
}

// Misfit says why a node does not suit the way in which the cluster tracks jobs, and what the operator
// can do. Both are empty if the node suits it.
func (r Resolved) Misfit(node string) (problem, remedy string) {
	const unconfined = "set ProctrackType=" + conffile.TrackByParent + " in slurm-conf-parameters to run every node unconfined"
	inContainer := r.compute.InContainer[node]
	chosen := chosenTracking(r.Values)
	switch {
	case inContainer && !r.Values.Container && chosen == "":
		return "it is in a container, where cgroups cannot confine jobs", "remove it, or " + unconfined
	case inContainer && !r.Values.Container && !strings.Contains(chosen, "cgroup"):
		return "it is in a container, and the cluster still uses cgroups", "drain every node, and it joins when they are empty"
	case !inContainer && r.Values.Container && chosen == "":
		return "its jobs would not be confined, since the cluster was set up for containers",
			"remove the units in containers and drain the other nodes, or " + unconfined
	}
	return "", ""
}
