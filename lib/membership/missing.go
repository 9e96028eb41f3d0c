package membership

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Slurm ends a batch job that has no process only when the job's node registers, and not within 20 s of
// slurmctld's start. It asks a node to register after half an hour without a reconfigure. So the planner
// has nodes probed in turn, and asks for the registration itself.
const (
	// launchTime is how long a job may take to get its process, beyond BatchStartTimeout.
	launchTime = 2 * time.Minute
	// prologTime replaces launchTime where a Prolog cannot be told from a missing process. It is Slurm's own period.
	prologTime = 30 * time.Minute
	// checkDelay is how long Slurm adds to BatchStartTimeout, with a margin.
	checkDelay = 15 * time.Second
)

// missingJobs lists the batch jobs for which no probe has found a process since the time Since.
type missingJobs struct {
	Jobs  []uint32  `json:"jobs"`
	Since time.Time `json:"since"`
	// Asked is set if the node was asked to register at that time.
	Asked bool `json:"asked,omitempty"`
}

// needsScript reports a job that should have a script running on its batch host.
func needsScript(job *slurm.Job) bool {
	leads := job.HetLeader == 0 || job.HetLeader == job.Number
	return job.State == slurm.Running && job.Batch && leads && job.BatchHost != "" && job.Reason != "Prolog"
}

// noteMissingJobs starts the node's list of jobs without a process, or drops from it those that have ended or have one.
func (p *planner) noteMissingJobs(n *node) {
	before := n.record.Missing
	probe, probed := p.observed.Probes[n.name]
	if before == nil && !probed {
		return
	}
	n.record.Missing = nil
	if n.seen == nil || probed && probe.Status == nil {
		return
	}
	now := missingJobs{Since: p.now.UTC()}
	if before != nil {
		now.Since = before.Since
		now.Asked = before.Asked
	}
	for _, job := range p.jobsOn()[n.name] {
		suspected := needsScript(job) && job.BatchHost == n.name && (before == nil || slices.Contains(before.Jobs, job.Number))
		if suspected && (!probed || !slices.Contains(probe.Status.BatchJobs, job.Number)) {
			now.Jobs = append(now.Jobs, job.Number)
		}
	}
	if len(now.Jobs) > 0 {
		slices.Sort(now.Jobs)
		n.record.Missing = &now
	}
}

// missingAt returns when the jobs have lacked a process for long enough, and Slurm's own check would end them.
func (p *planner) missingAt(missing *missingJobs) time.Time {
	timers := p.observed.Timers
	grace := launchTime
	if timers.PrologUnseen {
		grace = prologTime
	}
	countFrom := latest(missing.Since.Add(grace), p.observed.Started.Add(checkDelay))
	return countFrom.Add(timers.BatchStartTimeout)
}

// endMissingJobs returns the command that has Slurm end the node's jobs without a process, if it is time.
func (p *planner) endMissingJobs(n *node) command {
	const noProcess = "it is drained, and none of its jobs has a process"
	missing := n.record.Missing
	status := p.observed.Probes[n.name].Status
	if missing == nil || status == nil || p.now.Before(p.missingAt(missing)) {
		return command{}
	}
	n.record.Missing = &missingJobs{Jobs: missing.Jobs, Since: p.now.UTC(), Asked: n.outBy == ""}
	nothingRuns := len(status.BatchJobs)+status.OtherSteps == 0 && len(p.jobsOn()[n.name]) == len(missing.Jobs)
	switch {
	// Slurm then judges the jobs itself.
	case n.outBy == "" && n.member != nil:
		return command{Register, "", "a job there has no process, and Slurm looks for that only when the node registers"}
	// A drained node cannot be asked to register. DOWN has the same effect as Slurm's check, once it can harm no other job.
	case n.outBy == BySlurm && nothingRuns:
		return command{Down, CauseLost.Reason("its jobs had no process"), noProcess}
	case n.outBy != "" && nothingRuns:
		return command{Down, n.seen.Reason, noProcess}
	}
	return command{}
}
