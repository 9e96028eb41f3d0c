package hold

import (
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Level is how far a machine is from having no work.
type Level int

// The levels, in rising order.
const (
	Idle Level = iota
	// Unconfirmed means that the node looks idle, and slurmctld cannot be asked. That proves nothing: between
	// its steps, a job has no process on most of its nodes.
	Unconfirmed
	// Reporting means that the jobs' processes have ended, and their slurmstepd has yet to tell slurmctld.
	Reporting
	// Working means that a job or a session runs, or that the machine could not be examined.
	Working
)

// Work is what would be lost with a machine.
type Work struct {
	Level Level
	Jobs  []string
	// Limit is when the last of the jobs reaches its time limit. It is zero if that is not known.
	Limit time.Time
	// Unlimited is set if one of the jobs has no time limit.
	Unlimited bool
	// Sessions holds the srun and salloc commands that were started on the machine, once no job is left.
	Sessions []string
}

// Evidence is what a hold has learned about its machine.
type Evidence struct {
	// Allocated is what slurmctld has on the machine's node.
	Allocated Work
	// Local is what the machine's own processes show.
	Local Work
	// Sessions holds the srun and salloc commands that would end with the machine.
	Sessions []string
	// AnswerMissing is set if slurmctld has not answered, and the node may be part of a job.
	AnswerMissing bool
}

// Work answers "may this machine still have work?" for the hold of every charm. It may unless the level is [Idle].
// The first match wins, so the most exact evidence names the work.
func (e Evidence) Work() Work {
	switch {
	case e.Allocated.Level != Idle:
		return e.Allocated
	case e.Local.Level != Idle:
		return e.Local
	case len(e.Sessions) > 0:
		return Work{Level: Working, Sessions: e.Sessions}
	case e.AnswerMissing:
		return Work{Level: Unconfirmed}
	}
	return Work{Level: Idle}
}

// WorkOf returns the work in Slurm's records of the jobs on a node.
func WorkOf(jobs []slurm.Job) Work {
	var work Work
	for _, job := range jobs {
		if !job.State.Alive() {
			continue
		}
		work.Level = Working
		work.Jobs = append(work.Jobs, job.ID)
		if job.EndTime.IsZero() {
			work.Unlimited = true
		}
		if job.EndTime.After(work.Limit) {
			work.Limit = job.EndTime
		}
	}
	return work
}

// workOfIDs returns the work of running jobs whose time limits are not known.
func workOfIDs(jobs []string) Work {
	if len(jobs) == 0 {
		return Work{Level: Idle}
	}
	return Work{Level: Working, Jobs: jobs}
}
