package membership

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// findReferences notes every record that names a node which has to become empty.
func (p *planner) findReferences() {
	wanted := map[string]*node{}
	for _, n := range p.nodes {
		if n.recorded && n.mustEmpty() {
			wanted[n.name] = n
		}
	}
	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		if job.State.Stage() == slurm.StageUnknown {
			p.setAside("job "+job.ID, fmt.Sprintf("its state %s is not known to this release, so it counts as running", job.State),
				"wait for it to end")
		}
		if len(wanted) == 0 {
			continue
		}
		if job.State == slurm.Completing {
			p.completing = append(p.completing, job)
		}
		blocker := Blocker{Job: job}
		for _, n := range named(wanted, job.Nodes) {
			n.references = append(n.references, blocker)
			if job.State.Alive() {
				n.running = append(n.running, blocker)
			}
		}
		for _, n := range named(wanted, job.RequiredNodes) {
			if last := len(n.references) - 1; last < 0 || n.references[last] != blocker {
				n.references = append(n.references, blocker)
			}
		}
	}
	for i := range p.observed.Reservations {
		reservation := &p.observed.Reservations[i]
		if reservation.AllNodes {
			continue
		}
		for _, n := range named(wanted, reservation.Nodes) {
			n.references = append(n.references, Blocker{Reservation: reservation})
		}
	}
}

// awaitCompletingJobs keeps an empty node defined for the jobs that were completing when it became empty. Such
// a job shows only the nodes that it has yet to leave, and names them all again once it has finished.
func (p *planner) awaitCompletingJobs(n *node) {
	var awaited []uint32
	for _, job := range p.completing {
		if n.record.Phase != PhasePurging || slices.Contains(n.record.Completing, job.Number) {
			awaited = append(awaited, job.Number)
			n.references = append(n.references, Blocker{Job: job, Unseen: true})
		}
	}
	slices.Sort(awaited)
	n.record.Completing = awaited
}

func (n *node) mustEmpty() bool {
	return n.member == nil || n.record.Phase.Leaving() || n.record.Maintenance || n.replaced() ||
		n.record.Definition.disrupts(n.member.Definition)
}

// named returns the wanted nodes in a hostlist. One that cannot be read might name any of them.
func named(wanted map[string]*node, list string) []*node {
	if list == "" || len(wanted) == 0 {
		return nil
	}
	if !strings.ContainsAny(list, "[], ") && wanted[list] == nil {
		return nil
	}
	var nodes []*node
	names, err := hostlist.Expand(list)
	if err != nil {
		for _, n := range wanted {
			nodes = append(nodes, n)
		}
	}
	for _, name := range names {
		if n := wanted[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// occupied asks the node as well as the jobs, since a requeued job no longer names the node it is leaving.
func (n *node) occupied() bool {
	return len(n.running) > 0 || n.seen != nil && n.seen.Busy()
}

// empty reports that the node has no job and can get none.
func (n *node) empty() bool { return n.seen == nil || n.outBy != "" && !n.occupied() }
