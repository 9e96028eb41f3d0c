package decide

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// wanted is the cluster that should exist, and the members that do not suit its settings.
type wanted struct {
	membership.Desired
	// keptOut holds those that stay out of the cluster, and misfits those that are already in it.
	keptOut []membership.Contradiction
	misfits unitProblems
}

func desire(w *pass.World, compute *compute, options *options) wanted {
	want := wanted{misfits: unitProblems{}, Desired: membership.Desired{
		Complete: compute.unsure == "", UndecidedUnits: slices.Clip(compute.undecidedUnits), UndecidedPartitions: compute.undecidedPartitions,
		DefaultPartition: strings.TrimSpace(w.Unit.Options.DefaultPartition), StrandedRetries: max(w.Unit.Options.StrandedJobRetries, 0),
		HealthLimits: map[string]int{}, Members: make([]membership.Member, 0, len(compute.inContainer)),
	}}
	reasons := map[string]string{}
	for i := range w.Slurm.Nodes {
		if node := &w.Slurm.Nodes[i]; node.Flags.HasAny(slurm.FlagDrain) {
			reasons[node.Name] = node.Reason
		}
	}
	for _, app := range compute.applications {
		for _, member := range app.members {
			// goal-state does not show that a relation is being removed, so the node can know it first.
			if !membership.UnrelatedFrom(reasons[member.Name], app.relationID) {
				want.admit(member, options, w.Disk.Conf.Layout)
			}
		}
		if !app.partition.None {
			want.Partitions = append(want.Partitions, options.partition(app.name))
		}
		if limit, err := settings.ParseLimit("health-drain-limit", app.partition.HealthDrainLimit); err == nil {
			want.HealthLimits[app.name] = limit.Of(len(app.members))
		}
	}
	want.Partitions = append(want.Partitions, options.sitePartitions()...)
	for _, partition := range want.Partitions {
		if strings.EqualFold(partition.Name, want.DefaultPartition) {
			want.DefaultPartition = partition.Name
		}
	}
	return want
}

// admit keeps out a member that does not suit the cluster. If it is already in, it may be running jobs,
// so it is still looked after.
func (want *wanted) admit(member membership.Member, options *options, defined membership.Layout) {
	switch problem, remedy := options.misfit(member.Name); {
	case problem == "":
	case defines(defined, member.Name):
		want.misfits.add(member.Unit, problem+"; "+remedy)
	default:
		want.keptOut = append(want.keptOut, membership.Contradiction{Subject: member.Unit, Problem: problem, Remedy: remedy})
		want.UndecidedUnits = append(want.UndecidedUnits, member.Unit)
		return
	}
	want.Members = append(want.Members, member)
}

func defines(layout membership.Layout, node string) bool {
	_, found := slices.BinarySearchFunc(layout.Nodes, node, func(defined membership.LayoutNode, name string) int {
		return hostlist.Compare(defined.Name, name)
	})
	return found
}
