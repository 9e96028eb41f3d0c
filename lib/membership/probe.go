package membership

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// maxProbes limits the probes of one plan. Nodes beyond it wait for the next.
	maxProbes = 128
	// sweepProbes is how many nodes are searched each minute for jobs without a process.
	sweepProbes = 8
)

// Probe is the result of asking a node's slurmd directly. The zero value is a probe that failed for some other reason.
type Probe struct {
	// Silent is set if slurmd could not be reached. MachineUp is set too if its machine refused the connection.
	Silent, MachineUp bool
	// Status is set if slurmd answered.
	Status *slurm.SlurmdStatus
}

// ToProbe returns the nodes whose [Probe] the next plan needs. With sweep it adds a few nodes that run
// batch jobs, and each minute other ones.
func ToProbe(observed Observed, ledger Ledger, now time.Time, sweep bool) (nodes []slurm.Node) {
	observed.Probes = map[string]Probe{}
	p := &planner{observed: observed, now: now}
	var swept []string
	if sweep {
		swept = p.batchHostsOfThisMinute()
	}
	var later []slurm.Node
	for i := range observed.Nodes {
		seen := &observed.Nodes[i]
		switch record := ledger.data.Nodes[seen.Name]; {
		case record == nil:
		case p.overdue(record, seen) && p.jobsAtRisk(seen):
			nodes = append(nodes, *seen)
		// A leaving node has only a minute, which can pass between two of slurmctld's pings.
		case record.Phase.Leaving() && !record.SilentSince.IsZero() && p.jobsAtRisk(seen):
			later = append(later, *seen)
		case seen.Flags.HasAny(slurm.FlagNotResponding) || seen.SlurmdStartTime.IsZero():
		case record.Missing != nil && !now.Before(p.missingAt(record.Missing)), slices.Contains(swept, seen.Name):
			later = append(later, *seen)
		}
	}
	nodes = append(nodes, later...)
	return nodes[:min(len(nodes), maxProbes)]
}

// batchHostsOfThisMinute takes the nodes in turn by the clock, so that nothing needs to be remembered.
func (p *planner) batchHostsOfThisMinute() []string {
	var hosts []string
	for i := range p.observed.Jobs {
		if job := &p.observed.Jobs[i]; needsScript(job) {
			hosts = append(hosts, job.BatchHost)
		}
	}
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)
	batches := slices.Collect(slices.Chunk(hosts, sweepProbes))
	if len(batches) == 0 {
		return nil
	}
	minute := p.now.Unix() / 60
	return batches[minute%int64(len(batches))]
}

// jobsOn gives the jobs that hold each node. Few plans need it, so it is made on first use.
func (p *planner) jobsOn() map[string][]*slurm.Job {
	if p.jobsByNode != nil {
		return p.jobsByNode
	}
	p.jobsByNode = map[string][]*slurm.Job{}
	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		if !job.State.Alive() {
			continue
		}
		names, _ := hostlist.Expand(job.Nodes)
		for _, name := range names {
			p.jobsByNode[name] = append(p.jobsByNode[name], job)
		}
	}
	return p.jobsByNode
}
