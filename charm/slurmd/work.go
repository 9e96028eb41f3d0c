package slurmd

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

type workLevel int

const (
	idle workLevel = iota
	// unvouched is a node that looks idle and may not be: a job has no process on most of its nodes between steps.
	unvouched
	// reporting means that the jobs' processes have ended, and their slurmstepd has yet to tell slurmctld.
	reporting
	// working also stands for not knowing.
	working
)

// work is what a leaving node has to wait for.
type work struct {
	level workLevel
	jobs  []string
	// limit is when the last of the jobs reaches its time limit. It is zero if that is not known.
	limit time.Time
	// unlimited is set if one of the jobs has no time limit.
	unlimited bool
	// sessions holds the srun and salloc commands that were started here, once no job is left.
	sessions []string
	// masked is set if an operator has masked slurmd, without which Slurm cannot be asked.
	masked bool
}

// workOf reads Slurm's records of the jobs on a node.
func workOf(jobs []slurm.Job) (found work) {
	for _, job := range jobs {
		if !job.State.Alive() {
			continue
		}
		found.level, found.jobs = working, append(found.jobs, job.ID)
		found.unlimited = found.unlimited || job.EndTime.IsZero()
		if job.EndTime.After(found.limit) {
			found.limit = job.EndTime
		}
	}
	return found
}

// lookForWork returns what the machine shows of its jobs, with no word from slurmctld.
func lookForWork(ctx context.Context, h host.Host, node string) work {
	ids, err := health.LocalJobs(ctx, h, node)
	var found work
	for _, id := range ids {
		found.jobs = append(found.jobs, strconv.FormatUint(uint64(id), 10))
	}
	// The processes know better: scontrol misses a Prolog, and believes the socket of a step that was killed.
	if processes := machine.Processes(h); len(processes) > 0 {
		found.level = levelOf(processes)
	} else if err != nil || len(ids) > 0 {
		found.level = working
	}
	return found
}

func levelOf(processes []machine.Process) workLevel {
	level := idle
	steps, daemons := map[int]bool{}, map[int]bool{}
	for _, p := range processes {
		// A step has a title such as "slurmstepd: [41.batch]". The extern step's one child only sleeps.
		isStep := strings.HasPrefix(p.Title, "slurmstepd: [")
		if isStep {
			level = reporting
		}
		steps[p.PID], daemons[p.PID] = isStep && !strings.Contains(p.Title, ".extern"), p.Name == "slurmd"
	}
	for _, p := range processes {
		isPrologOrEpilog := daemons[p.Parent] && p.Name != "slurmd" && p.Name != HealthProgram
		if steps[p.Parent] || isPrologOrEpilog {
			return working
		}
	}
	return level
}

// name returns a form such as "jobs 41, 57".
func (w work) name() string {
	switch {
	case len(w.sessions) > 0:
		return hold.List(w.sessions)
	case len(w.jobs) == 0:
		return "jobs"
	case len(w.jobs) == 1:
		return "job " + w.jobs[0]
	}
	return "jobs " + hold.List(w.jobs)
}

func (w work) awaited() hold.Awaited {
	switch {
	case w.level <= unvouched && w.masked:
		const unmask = "`systemctl unmask slurmd`"
		return hold.Awaited{Name: unmask + ", without which slurmctld cannot confirm that no job is here", Brief: unmask}
	case w.level <= unvouched:
		const silent = "slurmctld, which does not answer"
		return hold.Awaited{Name: silent + ", to confirm that no job is here", Brief: silent}
	case len(w.sessions) > 0:
		return hold.ForSessions(w.sessions)
	case len(w.jobs) == 0:
		return hold.Awaited{Name: w.name(), Brief: w.name()}
	}
	return hold.Awaited{Name: w.name(), Brief: hold.Count(len(w.jobs), "job"), Limit: w.limit, Unlimited: w.unlimited}
}

// fateIfCutShort says what ending the wait does.
func (w work) fateIfCutShort() string {
	if w.level <= unvouched || len(w.sessions) > 0 {
		return "leave"
	}
	return "requeue"
}
