package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Summary gives parts such as "3 nodes" and "compute-2 draining (jobs 41, 57)".
func (p *Planned) Summary() []string {
	parts := []string{words.Count(len(p.Nodes), "node")}
	if len(p.Nodes) == 0 && len(p.Partitions) == 0 {
		return append(parts, "integrate a slurmd application")
	}
	type group struct {
		nodes    []string
		blockers []membership.Blocker
		detail   string
	}
	var order []string
	groups := map[string]*group{}
	for i := range p.Nodes {
		node := &p.Nodes[i]
		state, detail := nodeState(node)
		if state == "" {
			continue
		}
		if groups[state] == nil {
			groups[state] = &group{detail: detail}
			order = append(order, state)
		}
		groups[state].nodes = append(groups[state].nodes, node.Name)
		groups[state].blockers = append(groups[state].blockers, node.Blockers...)
	}
	for _, state := range order {
		g := groups[state]
		parts = append(parts, withDetail(words.Nodes(g.nodes)+" "+state, cmp.Or(g.detail, blockerList(g.blockers))))
	}
	for _, partition := range p.Partitions {
		if partition.Closing {
			parts = append(parts, withDetail("partition "+partition.Name+" closing", blockerList(partition.Blockers)))
		} else if partition.State != slurm.PartitionUp {
			parts = append(parts, "partition "+partition.Name+" is "+string(partition.State))
		}
	}
	if len(p.Stranded) > 0 {
		ids := make([]string, len(p.Stranded))
		for i, job := range p.Stranded {
			ids[i] = job.ID
		}
		parts = append(parts, words.Labelled("job", ids, step.MaxNames)+" stranded (no node fits)")
	}
	return parts
}

// nodeState returns what is notable about a node, and nothing for one that is simply in service.
func nodeState(node *membership.NodeStatus) (state, detail string) {
	switch {
	case node.Phase == membership.PhaseForeign:
		return "", ""
	case node.Phase.Leaving():
		return string(node.Phase), ""
	case node.Seen != nil && node.Seen.Flags.HasAny(slurm.FlagInvalidRegistration) && node.OutBy == membership.BySlurm:
		return "refused by Slurm", node.Seen.Reason
	case node.Seen != nil && node.Seen.Flags.HasAny(slurm.FlagInvalidRegistration):
		return "refused by Slurm", "invalid registration; its unit's status says why"
	case node.Cause == membership.CauseChanging:
		return "changing", ""
	case node.Maintenance:
		return "in maintenance", ""
	case node.Spared:
		return "unhealthy but kept in service by health-drain-limit", node.Unhealthy
	case node.Unhealthy != "":
		return "unhealthy", node.Unhealthy
	case node.Unconfigured:
		return "new", "run node-configured"
	case node.OutBy == membership.ByOperator:
		return "out of service", node.Seen.Reason
	case node.Cause == membership.CauseNew:
		return "joining", ""
	case node.OutBy != "":
		return "down", node.Seen.Reason
	}
	return "", ""
}

// blockerList names what the operator can act on. Finished records matter only when nothing else does.
func blockerList(blockers []membership.Blocker) string {
	var jobs, finished, reservations, parts []string
	for _, blocker := range blockers {
		switch {
		case blocker.Reservation != nil:
			reservations = append(reservations, blocker.Reservation.Name)
		case blocker.Job.State.Stage() == slurm.StageFinished:
			finished = append(finished, blocker.Job.ID)
		default:
			jobs = append(jobs, blocker.Job.ID)
		}
	}
	add := func(noun string, names []string) {
		if len(names) > 0 {
			slices.SortFunc(names, hostlist.Compare)
			parts = append(parts, words.Labelled(noun, slices.Compact(names), step.MaxNames))
		}
	}
	add("job", jobs)
	add("reservation", reservations)
	if len(parts) == 0 {
		add("finished job", finished)
	}
	return strings.Join(parts, ", ")
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return fmt.Sprintf("%s (%.160s)", text, strings.Join(strings.Fields(detail), " "))
}
