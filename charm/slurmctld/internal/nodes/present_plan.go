package nodes

import (
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Describe puts the nodes and partitions in the plan action's report, with the jobs that run on the nodes named.
func (p *Planned) Describe(into *report.Plan, relations []model.Relation, named []string) {
	into.Partitions = p.describePartitions()
	into.Nodes = p.describeNodes(relations)
	into.Running = addJobs(into.Nodes, p.facts.Slurm.Jobs, named)
	into.SetAside = []report.Contradiction{}
	for _, aside := range p.SetAside {
		into.SetAside = append(into.SetAside, report.Contradiction(aside))
	}
	into.Stranded = []report.Job{}
	for i := range p.Stranded {
		into.Stranded = append(into.Stranded, describeJob(&p.Stranded[i]))
	}
}

// Report describes each command.
func (s Commands) Report() (commands []report.Step) {
	for _, command := range s.Steps {
		commands = append(commands, report.Step{Action: string(command.Action), Target: command.Target(), Detail: command.Detail(), Why: command.Why})
	}
	return commands
}

func describeJob(job *slurm.Job) report.Job {
	return report.Job{ID: job.ID, User: job.User, State: string(job.State), Nodes: job.Nodes, End: job.EndTime.UTC()}
}

func (p *Planned) describePartitions() []report.Partition {
	members := map[string]string{}
	for _, partition := range p.Layout.Partitions {
		members[partition.Name] = hostlist.Compress(partition.Nodes)
	}
	partitions := []report.Partition{}
	for _, partition := range p.Partitions {
		partitions = append(partitions, report.Partition{
			Name:    partition.Name,
			State:   string(partition.State),
			Default: partition.Default,
			Site:    partition.Site,
			Closing: partition.Closing,
			Nodes:   members[partition.Name],
			Blocked: describeBlockers(partition.Blockers, "partition="+partition.Name+" move-to=OTHER", false),
		})
	}
	return partitions
}

func (p *Planned) describeNodes(relations []model.Relation) []report.Node {
	overrides := map[string]string{}
	for _, relation := range relations {
		for i := range relation.Units {
			overrides[relation.Units[i].Name] = relation.Units[i].Node.Overrides
		}
	}
	described := make([]report.Node, len(p.Nodes))
	for i := range p.Nodes {
		described[i] = describeNode(&p.Nodes[i])
		described[i].Overrides = overrides[p.Nodes[i].Unit]
	}
	return described
}

func describeNode(n *membership.NodeStatus) report.Node {
	node := report.Node{
		Name:         n.Name,
		Unit:         n.Unit,
		Hostname:     n.Hostname,
		Partition:    n.Partition,
		Phase:        string(n.Phase),
		Holder:       string(n.OutBy),
		Cause:        string(n.Cause),
		Unconfigured: n.Unconfigured,
		Unhealthy:    n.Unhealthy,
		Spared:       n.Spared,
		Responding:   n.Responding,
		Maintenance:  n.Maintenance,
		Tag:          n.Tag,
		Conclusions:  report.Conclusions{InService: n.InService, Busy: n.Busy, Empty: n.Empty, Leaving: n.Phase.Leaving()},
		Blocked:      describeBlockers(n.Blockers, "nodes="+n.Name, true),
	}
	if n.Seen != nil {
		node.State = n.Seen.StateText
		node.BootTime = n.Seen.BootTime.UTC()
		node.SlurmVersion = n.Seen.SlurmdVersion
	}
	if n.OutBy != "" {
		node.Reason = n.Seen.Reason
	}
	return node
}

// addJobs counts the live jobs on each node, and returns those on the nodes named.
func addJobs(described []report.Node, jobs []slurm.Job, named []string) (running []report.Job) {
	byName := make(map[string]*report.Node, len(described))
	for i := range described {
		byName[described[i].Name] = &described[i]
	}
	isNamed := map[string]bool{}
	for _, name := range named {
		isNamed[name] = true
	}
	for i := range jobs {
		job := &jobs[i]
		if !job.State.Alive() {
			continue
		}
		names, _ := hostlist.Expand(job.Nodes)
		for _, name := range names {
			if node := byName[name]; node != nil {
				addJob(node, job)
			}
		}
		if slices.ContainsFunc(names, func(name string) bool { return isNamed[name] }) {
			running = append(running, describeJob(job))
		}
	}
	slices.SortFunc(running, func(a, b report.Job) int { return hostlist.Compare(a.ID, b.ID) })
	return running
}

// addJob keeps FreeBy at the latest end of a job, and at zero once any job has no time limit.
func addJob(node *report.Node, job *slurm.Job) {
	hasUnlimitedJob := node.Jobs > 0 && node.FreeBy.IsZero()
	node.Busy = true
	node.Jobs++
	if !hasUnlimitedJob && (job.EndTime.IsZero() || job.EndTime.After(node.FreeBy)) {
		node.FreeBy = job.EndTime.UTC()
	}
}
