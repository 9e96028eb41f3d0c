package slurmd

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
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

// work is what the machine shows of its jobs, with no word from slurmctld.
type work struct {
	level workLevel
	jobs  []string
}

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
	const shown = 5
	switch count := len(w.jobs); {
	case count == 0:
		return "jobs"
	case count == 1:
		return "job " + w.jobs[0]
	case count > shown:
		return fmt.Sprintf("jobs %s and %d more", strings.Join(w.jobs[:shown], ", "), count-shown)
	}
	return "jobs " + strings.Join(w.jobs, ", ")
}
