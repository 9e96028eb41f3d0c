package membership

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Each reconfigure restarts slurmctld's timers. If they follow each other closely, it never purges a record
// or enforces a time limit, and no node can be found lost. So reconfigures pause when something is overdue.
const (
	// housekeepingTime is how long slurmctld must run to purge its records and check the time limits.
	housekeepingTime = 65 * time.Second
	// overdueAfter is how late a purge or a time limit must be to pause reconfigures. One change of the model delays them less.
	overdueAfter = 2 * time.Minute
	// actionTime is how long a pause outlasts its deadline, to leave time for the probe and the command.
	actionTime = 15 * time.Second
)

// planPause says why Slurm must not be reconfigured now, and when to look again. Each pause ends at a
// time that is known at its start, so none can keep the files from being loaded.
func (p *planner) planPause() {
	for _, n := range p.nodes {
		if !n.takesCommands() && !n.awaitsUnit {
			continue
		}
		if at := p.lostAt(&n.record, n.name); !at.IsZero() && p.jobsAtRisk(n.seen) && !p.lost(n) {
			p.pauseBefore(at, lostAfter, n.name+" is silent, and a reconfigure would put off setting it down")
		}
		if n.record.Missing != nil && n.takesCommands() {
			p.pauseForMissingJobs(n)
		}
	}
	uptime := p.now.Sub(p.observed.Started)
	if uptime >= 0 && uptime < housekeepingTime && p.housekeepingIsOverdue() {
		p.result.LoadWaits = "slurmctld needs a minute without a reconfigure to purge old records and enforce time limits"
	}
}

func (p *planner) pauseForMissingJobs(n *node) {
	missing := n.record.Missing
	why := "a job on " + n.name + " has no process, and a reconfigure would put off ending it"
	if missing.Asked && p.now.Sub(missing.Since).Abs() < registrationTime {
		p.result.LoadWaits = why
	}
	p.pauseBefore(p.missingAt(missing), checkDelay+p.observed.Timers.BatchStartTimeout, why)
}

// pauseBefore forbids reconfigures for the time run before a deadline, since slurmctld must run that long without one.
func (p *planner) pauseBefore(deadline time.Time, run time.Duration, why string) {
	left := deadline.Sub(p.now)
	if left < -actionTime {
		// The probes have more nodes than they can take at once.
		p.busy = true
		return
	}
	if left <= run {
		p.result.LoadWaits = why
	}
	p.wakeIn = min(p.wakeIn, max(left, time.Second))
}

// housekeepingIsOverdue looks for a record that should have been purged, and a job past its time limit.
func (p *planner) housekeepingIsOverdue() bool {
	longAgo := p.now.Add(-overdueAfter)
	minJobAge := p.observed.Timers.MinJobAge
	// The records of an array or a heterogeneous job can wait for each other.
	purgeable := map[uint32]bool{}
	kept := map[uint32]bool{}
	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		group := cmp.Or(job.HetLeader, job.Family)
		switch {
		case job.State == slurm.Running && !job.EndTime.IsZero() && job.EndTime.Before(longAgo):
			return true
		case job.State.Stage() == slurm.StageFinished && minJobAge > 0 && !job.EndTime.IsZero() && job.EndTime.Add(minJobAge).Before(longAgo):
			purgeable[group] = true
		default:
			kept[group] = true
		}
	}
	for group := range purgeable {
		if !kept[group] {
			return true
		}
	}
	return false
}
