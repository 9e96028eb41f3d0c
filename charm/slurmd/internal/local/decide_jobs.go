package local

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
)

// Jobs is what a machine shows of its jobs without asking slurmctld. The zero value has read nothing, and counts as busy.
type Jobs struct {
	// Listed is set if scontrol could list the jobs that have a step here, in IDs. Err says why it could not.
	Listed bool
	IDs    []uint32
	Err    error
	// Processes is empty if /proc could not be read.
	Processes []machine.Process
}

// Work goes by the processes if it can: scontrol misses a Prolog, and believes the socket of a step that was killed.
func (j Jobs) Work() hold.Work {
	var work hold.Work
	for _, id := range j.IDs {
		work.Jobs = append(work.Jobs, strconv.FormatUint(uint64(id), 10))
	}
	switch {
	case len(j.Processes) > 0:
		work.Level = levelOf(j.Processes)
	case !j.Listed || len(j.IDs) > 0:
		work.Level = hold.Working
	}
	return work
}

// Busy says why the node cannot be taken for idle, or returns nil.
func (j Jobs) Busy() error {
	switch work := j.Work(); {
	case work.Level == hold.Idle:
		return nil
	case len(work.Jobs) > 0:
		return fmt.Errorf("the node is busy with job %s", work.Jobs[len(work.Jobs)-1])
	default:
		return cmp.Or(j.Err, errors.New("the node is busy with a Prolog or an Epilog"))
	}
}

func levelOf(processes []machine.Process) hold.Level {
	if len(machine.RunningJobs(processes)) > 0 {
		return hold.Working
	}
	level := hold.Idle
	isSlurmd := map[int]bool{}
	for _, p := range processes {
		isSlurmd[p.PID] = p.Name == "slurmd"
		if job, _ := p.Step(); job != "" {
			level = hold.Reporting
		}
	}
	for _, p := range processes {
		isPrologOrEpilog := isSlurmd[p.Parent] && p.Name != "slurmd" && p.Name != HealthProgram
		if isPrologOrEpilog {
			return hold.Working
		}
	}
	return level
}
