package slurmctld

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// maxBlockers keeps a report small when a closing partition has a long queue.
const maxBlockers = 50

// describe turns a survey into the plan action's report, with the jobs that run on the named nodes.
func (c *controller) describe(s *survey, named map[string]bool) report.Plan {
	described := report.Plan{
		Version: report.Version, Time: c.host.Clock.Now().UTC(), Changes: changes(s),
		Problems: []string{}, Steps: []report.Step{}, SetAside: []report.Contradiction{}, Stranded: []report.Job{},
		Partitions: describePartitions(s.plan),
	}
	if s.slurmErr != nil {
		described.SlurmError = s.slurmErr.Error()
	}
	for _, problem := range slices.Concat(c.notes, s.problems) {
		described.Problems = append(described.Problems, problem.Message)
	}
	for _, step := range s.plan.Steps {
		described.Steps = append(described.Steps, describeStep(step))
	}
	for _, aside := range s.setAside() {
		described.SetAside = append(described.SetAside, report.Contradiction(aside))
	}
	for i := range s.plan.Stranded {
		described.Stranded = append(described.Stranded, describeJob(&s.plan.Stranded[i]))
	}
	described.Nodes, described.Running = describeNodes(s, named)
	return described
}

func describeStep(step membership.Step) report.Step {
	return report.Step{
		Action: string(step.Action),
		Target: cmp.Or(step.Partition, step.Job.ID, hostlist.Compress(step.Nodes)),
		Detail: cmp.Or(step.Reason, string(step.State)),
	}
}

func describeJob(job *slurm.Job) report.Job {
	return report.Job{ID: job.ID, User: job.User, State: string(job.State), Nodes: job.Nodes, End: job.EndTime.UTC()}
}

func describePartitions(plan membership.Result) []report.Partition {
	members := map[string]string{}
	for _, partition := range plan.Layout.Partitions {
		members[partition.Name] = hostlist.Compress(partition.Nodes)
	}
	partitions := []report.Partition{}
	for _, p := range plan.Partitions {
		partitions = append(partitions, report.Partition{
			Name: p.Name, State: string(p.State), Default: p.Default, Site: p.Site, Closing: p.Closing,
			Nodes: members[p.Name], Blocked: describeBlockers(p.Blockers, "partition="+p.Name+" move-to=OTHER", false),
		})
	}
	return partitions
}

func describeNodes(s *survey, named map[string]bool) (nodes []report.Node, running []report.Job) {
	nodes = make([]report.Node, len(s.plan.Nodes))
	byName := make(map[string]*report.Node, len(nodes))
	for i, n := range s.plan.Nodes {
		nodes[i] = report.Node{
			Name: n.Name, Unit: n.Unit, Partition: n.Partition, Phase: string(n.Phase), Holder: string(n.Holder),
			Cause: string(n.Cause), Unconfigured: n.Unconfigured, Unhealthy: n.Unhealthy, Spared: n.Spared,
			Maintenance: n.Maintenance, Tag: n.Tag, Blocked: describeBlockers(n.Blockers, "nodes="+n.Name, true),
		}
		if seen := n.Seen; seen != nil {
			nodes[i].State, nodes[i].BootTime = seen.StateText, seen.BootTime.UTC()
			nodes[i].Responding = !seen.Flags.HasAny(slurm.FlagNotResponding) && !seen.SlurmdStartTime.IsZero()
		}
		if n.Holder != "" {
			nodes[i].Reason = n.Seen.Reason
		}
		byName[n.Name] = &nodes[i]
	}
	for i := range s.observed.Jobs {
		job := &s.observed.Jobs[i]
		if stage := job.State.Stage(); stage == slurm.StageQueued || stage == slurm.StageFinished {
			continue
		}
		names, _ := hostlist.Expand(job.Nodes)
		for _, name := range names {
			if node := byName[name]; node != nil {
				addJob(node, job)
			}
		}
		if slices.ContainsFunc(names, func(name string) bool { return named[name] }) {
			running = append(running, describeJob(job))
		}
	}
	slices.SortFunc(running, func(a, b report.Job) int { return hostlist.Compare(a.ID, b.ID) })
	return nodes, running
}

// addJob keeps FreeBy at the latest end, and at zero once any job has none.
func addJob(node *report.Node, job *slurm.Job) {
	unlimited := node.Jobs > 0 && node.FreeBy.IsZero()
	if node.Jobs++; !unlimited && (job.EndTime.IsZero() || job.EndTime.After(node.FreeBy)) {
		node.FreeBy = job.EndTime.UTC()
	}
}

// describeBlockers lists what an operator can act on first, and finished records last.
func describeBlockers(blockers []membership.Blocker, evictParams string, ofNode bool) report.Blocked {
	rank := func(b membership.Blocker) (slurm.Stage, string) {
		if b.Job == nil {
			return -1, b.Reservation.Name
		}
		return b.Job.State.Stage(), b.Job.ID
	}
	blockers = slices.SortedFunc(slices.Values(blockers), func(a, b membership.Blocker) int {
		stageA, nameA := rank(a)
		stageB, nameB := rank(b)
		return cmp.Or(cmp.Compare(stageA, stageB), hostlist.Compare(nameA, nameB))
	})
	blocked := report.Blocked{MoreBlockers: max(len(blockers)-maxBlockers, 0)}
	for _, blocker := range blockers[:min(len(blockers), maxBlockers)] {
		described := report.Blocker{Remedy: remedy(blocker, evictParams, ofNode)}
		if blocker.Job != nil {
			job := describeJob(blocker.Job)
			described.Job = &job
		} else {
			described.Reservation = &report.Reservation{Name: blocker.Reservation.Name, End: blocker.Reservation.EndTime.UTC()}
		}
		blocked.Blockers = append(blocked.Blockers, described)
	}
	return blocked
}

func remedy(blocker membership.Blocker, evictParams string, ofNode bool) string {
	job := blocker.Job
	switch {
	case job == nil:
		return "wait for it to end, or change or delete it with scontrol"
	case blocker.Unseen && ofNode:
		return "wait: it is ending, and may have run on this node too"
	case blocker.Unseen:
		return "wait: it may have been submitted to this partition too, and would die with it"
	case job.State.Stage() == slurm.StageFinished:
		return "wait: Slurm purges the record after MinJobAge"
	case job.State.Stage() == slurm.StageQueued && ofNode:
		return fmt.Sprintf("change its ReqNodeList with scontrol, or run evict %s cancel=true", evictParams)
	case job.State.Stage() == slurm.StageQueued:
		return "run evict " + evictParams
	case job.Batch && job.Requeue:
		return "wait, or requeue it with evict " + evictParams
	}
	return fmt.Sprintf("wait; it cannot be requeued, so evict %s would need cancel=true", evictParams)
}
