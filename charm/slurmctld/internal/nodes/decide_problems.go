package nodes

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// unitProblems gathers compute and login units under what each asks an operator to put right. Juju 4
// does not wait for a blocked unit that is being removed, so the controller blocks in their place.
type unitProblems map[string][]string

func (p unitProblems) add(unit, problem string) {
	cleaned := slurm.CleanReason(problem)
	if cleaned != "" {
		p[cleaned] = append(p[cleaned], unit)
	}
}

func (p unitProblems) statuses() (statuses []juju.Status) {
	for _, problem := range slices.Sorted(maps.Keys(p)) {
		statuses = append(statuses, juju.Blocked("%s: %s", words.List(p[problem], step.MaxNames), problem))
	}
	return statuses
}

// SettingProblems is what is wrong with the settings of the nodes.
func (p *Planned) SettingProblems() []juju.Status {
	problems := p.misfits.statuses()
	if p.facts.StrandedJobRetries < 0 {
		problems = append(problems, juju.Blocked("stranded-job-retries: must be 0 or more"))
	}
	return problems
}

// Problems is what the operator should know of the nodes, the partitions and the related units.
func (p *Planned) Problems() []juju.Status {
	var problems []juju.Status
	if p.facts.Slurm.Known {
		problems = p.clusterProblems()
	}
	return append(problems, p.facts.Compute.problems.statuses()...)
}

func (p *Planned) clusterProblems() (problems []juju.Status) {
	if everyNodeIsLost(p.Nodes) {
		problems = append(problems, juju.Waiting("no job can start, since every node is down or silent"))
	}
	unsure := p.facts.Compute.Unsure
	isClosing := func(partition membership.PartitionStatus) bool { return partition.Closing }
	if unsure != "" && (len(p.Nodes) > 0 || slices.ContainsFunc(p.Partitions, isClosing)) {
		problems = append(problems, juju.Waiting("no node joins or leaves: %s", unsure))
	}
	chosen := strings.TrimSpace(p.facts.DefaultPartition)
	for _, partition := range p.Partitions {
		if len(partition.Unmatched) > 0 && unsure == "" {
			problems = append(problems, juju.Waiting("partition %s: no node matches %.200s", partition.Name, strings.Join(partition.Unmatched, ", ")))
		}
		if partition.Default && chosen != "" && !strings.EqualFold(partition.Name, chosen) {
			problems = append(problems, juju.Active("default-partition %.64q is not open, so %s serves", chosen, partition.Name))
		}
	}
	return problems
}

// everyNodeIsLost reports that every node that should serve has stopped responding. Their units may not know, and stay active.
func everyNodeIsLost(statuses []membership.NodeStatus) bool {
	anyLost := false
	for i := range statuses {
		node := &statuses[i]
		if node.Phase.Leaving() || node.OutBy == membership.ByOperator || node.Maintenance || needsOperator(*node) {
			continue
		}
		if node.Seen == nil || node.Seen.State != slurm.NodeDown && !node.Seen.Flags.HasAny(slurm.FlagNotResponding) {
			return false
		}
		anyLost = true
	}
	return anyLost
}

// NeedsOperator reports that some node stays out of service until someone configures or repairs it.
func (p *Planned) NeedsOperator() bool {
	return p.facts.Slurm.Known && slices.ContainsFunc(p.Nodes, needsOperator)
}

func needsOperator(node membership.NodeStatus) bool {
	return !node.Phase.Leaving() && (node.Unconfigured || node.Unhealthy != "")
}

// SubmitProblems gives a status if the cluster has nodes that are to stay, and no partition that takes jobs.
// A partition that an operator has set DOWN does take them, and the summary names it.
func (p *Planned) SubmitProblems() []juju.Status {
	isActive := func(node membership.NodeStatus) bool { return node.Phase == membership.PhaseActive }
	takesJobs := func(partition membership.LayoutPartition) bool {
		return (partition.State == slurm.PartitionUp || partition.State == slurm.PartitionDown) && len(partition.Nodes) > 0
	}
	stays := func(partition membership.PartitionStatus) bool { return !partition.Closing }
	isUnmatched := func(partition membership.PartitionStatus) bool { return len(partition.Unmatched) > 0 }
	switch {
	case !slices.ContainsFunc(p.Nodes, isActive), slices.ContainsFunc(p.Layout.Partitions, takesJobs):
		return nil
	case slices.ContainsFunc(p.Partitions, isUnmatched):
		// Problems gives that as the cause.
		return nil
	case slices.ContainsFunc(p.Partitions, stays):
		return []juju.Status{juju.Blocked("no job can be submitted, since each partition is closed or has no node")}
	}
	return []juju.Status{juju.Blocked("no job can be submitted, since no partition is left; " +
		"add a PartitionName line to slurm-conf-parameters, or set partition=true on a compute application")}
}

// SetAsideProblems gives a status for each contradiction.
func (p *Planned) SetAsideProblems() (problems []juju.Status) {
	for _, aside := range p.SetAside {
		problems = append(problems, juju.Blocked("%s is set aside: %s; %s", aside.Subject, aside.Problem, aside.Remedy))
	}
	return problems
}
