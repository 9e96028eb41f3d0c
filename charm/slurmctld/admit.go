package slurmctld

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// admitMembers lists the units' nodes as desired, less those that have left or do not suit the cluster.
func (s *survey) admitMembers(desired *membership.Desired, resolved *config.Settings) {
	leaving := map[string]string{}
	for i := range s.observed.Nodes {
		node := &s.observed.Nodes[i]
		if cause, _ := membership.CauseOf(node.Reason); cause == membership.CauseLeaving && node.Flags.HasAny(slurm.FlagDrain) {
			leaving[node.Name] = node.Reason
		}
	}
	misfits := unitProblems{}
	desired.Members = make([]membership.Member, 0, len(s.compute.inContainer))
	for _, app := range s.compute.applications {
		unrelated := membership.UnrelatedReason(app.relationID)
		for _, member := range app.members {
			// goal-state does not show that a relation is being removed, so the node can know it first.
			if strings.HasPrefix(leaving[member.Name], unrelated) {
				continue
			}
			switch problem, remedy := resolved.Misfit(member.Name); {
			case problem == "":
			case s.defines(member.Name):
				// It may be running jobs, so it is still looked after.
				misfits.add(member.Unit, problem+"; "+remedy)
			default:
				s.keptOut = append(s.keptOut, membership.Contradiction{Subject: member.Unit, Problem: problem, Remedy: remedy})
				desired.UndecidedNodes = append(slices.Clip(desired.UndecidedNodes), member.Name)
				continue
			}
			desired.Members = append(desired.Members, member)
		}
	}
	s.problems = append(s.problems, misfits.statuses()...)
}

func (s *survey) defines(node string) bool {
	_, found := slices.BinarySearchFunc(s.disk.Layout.Nodes, node, func(defined membership.LayoutNode, name string) int {
		return hostlist.Compare(defined.Name, name)
	})
	return found
}
