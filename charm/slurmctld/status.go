package slurmctld

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// maxStatus keeps `juju status` readable; the plan action has the rest.
	maxStatus   = 400
	maxHostlist = 60
)

// note keeps a problem for the status while the pass carries on.
func (c *controller) note(problem juju.Status) {
	if !slices.Contains(c.notes, problem) {
		c.notes = append(c.notes, problem)
	}
}

// noteError notes a failure. Whatever is not a status already blocks the unit, and is tried again.
func (c *controller) noteError(err error) {
	if err == nil {
		return
	}
	status, ok := errors.AsType[juju.Status](err)
	if !ok {
		status = juju.Blocked("%v", err)
	}
	c.pending = true
	c.note(status)
}

var gravity = map[juju.StatusKind]int{juju.StatusWaiting: 1, juju.StatusBlocked: 2}

// status leads with the gravest problem, and then says where the cluster stands.
func (c *controller) status(s *survey) juju.Status {
	problems := slices.Clone(c.notes)
	var parts []string
	if s != nil {
		problems = append(problems, s.problems...)
		for _, aside := range s.setAside() {
			problems = append(problems, juju.Blocked("%s is set aside: %s; %s", aside.Subject, aside.Problem, aside.Remedy))
		}
		if s.observed.Known {
			parts = summary(s.plan)
		}
	}
	kind := juju.StatusActive
	if len(problems) > 0 {
		gravest := slices.MaxFunc(problems, func(a, b juju.Status) int { return cmp.Compare(gravity[a.Kind], gravity[b.Kind]) })
		kind, parts = gravest.Kind, append([]string{gravest.Message}, parts...)
		if len(problems) > 1 {
			parts[0] += fmt.Sprintf(" (and %d more; run plan)", len(problems)-1)
		}
	}
	if s != nil && s.observed.Known && kind == juju.StatusActive && slices.ContainsFunc(s.plan.Nodes, needsOperator) {
		kind = juju.StatusBlocked
	}
	for len(parts) > 1 && len(strings.Join(parts, "; ")) > maxStatus {
		parts = parts[:len(parts)-1]
	}
	return juju.Status{Kind: kind, Message: strings.Join(parts, "; ")}
}

// summary gives parts such as "3 nodes" and "compute-2 draining (jobs 41, 57)".
func summary(plan membership.Result) []string {
	parts := []string{count(len(plan.Nodes), "node")}
	if len(plan.Nodes) == 0 && len(plan.Partitions) == 0 {
		return append(parts, "integrate a slurmd application")
	}
	type group struct {
		nodes    []string
		blockers []membership.Blocker
		detail   string
	}
	var order []string
	groups := map[string]*group{}
	for i := range plan.Nodes {
		node := &plan.Nodes[i]
		state, detail := standing(node)
		if state == "" {
			continue
		}
		if groups[state] == nil {
			groups[state], order = &group{detail: detail}, append(order, state)
		}
		groups[state].nodes = append(groups[state].nodes, node.Name)
		groups[state].blockers = append(groups[state].blockers, node.Blockers...)
	}
	for _, state := range order {
		g := groups[state]
		parts = append(parts, withDetail(nodeList(g.nodes)+" "+state, cmp.Or(g.detail, blockerList(g.blockers))))
	}
	for _, partition := range plan.Partitions {
		if partition.Closing {
			parts = append(parts, withDetail("partition "+partition.Name+" closing", blockerList(partition.Blockers)))
		} else if partition.State != slurm.PartitionUp {
			parts = append(parts, "partition "+partition.Name+" is "+string(partition.State))
		}
	}
	if len(plan.Stranded) > 0 {
		ids := make([]string, len(plan.Stranded))
		for i, job := range plan.Stranded {
			ids[i] = job.ID
		}
		parts = append(parts, labelled("job", ids)+" stranded (no node fits)")
	}
	return parts
}

// standing returns what is notable about a node, and nothing for one that is simply in service.
func standing(node *membership.NodeStatus) (state, detail string) {
	switch {
	case node.Phase == membership.PhaseForeign:
		return "", ""
	case node.Phase.Leaving():
		return string(node.Phase), ""
	case node.Seen != nil && node.Seen.Flags.HasAny(slurm.FlagInvalidRegistration) && node.Holder == membership.HeldBySlurm:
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
	case node.Holder == membership.HeldByOperator:
		return "out of service", node.Seen.Reason
	case node.Cause == membership.CauseNew:
		return "joining", ""
	case node.Holder != "":
		return "down", node.Seen.Reason
	}
	return "", ""
}

func nodeList(names []string) string {
	if list := hostlist.Compress(names); len(list) <= maxHostlist {
		return list
	}
	return count(len(names), "node")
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
			parts = append(parts, labelled(noun, slices.Compact(names)))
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
