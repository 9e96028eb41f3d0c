// Package decide holds the compute charm's rules: when a leaving node may go, what its hardware makes of
// its definition, and what its checks make of its health. It does no I/O.
package decide

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/slurm"
)

// HealthProgram is the name of the process that checks the node.
const HealthProgram = "muster-health"

// Level is how far a node is from having no job.
type Level int

// The levels, in rising order.
const (
	Idle Level = iota
	// Unconfirmed is a node that looks idle while slurmctld cannot be asked. Between its steps, a job has
	// no process on most of its nodes.
	Unconfirmed
	// Reporting means that the jobs' processes have ended, and their slurmstepd has yet to tell slurmctld.
	Reporting
	// Working also stands for not knowing.
	Working
)

// Work is what a leaving node has to wait for.
type Work struct {
	Level Level
	Jobs  []string
	// Limit is when the last of the jobs reaches its time limit. It is zero if that is not known.
	Limit time.Time
	// Unlimited is set if one of the jobs has no time limit.
	Unlimited bool
	// Sessions holds the srun and salloc commands that were started here, once no job is left.
	Sessions []string
	// Masked is set if an operator has masked slurmd, without which Slurm cannot be asked.
	Masked bool
}

// WorkOf reads Slurm's records of the jobs on a node.
func WorkOf(jobs []slurm.Job) (found Work) {
	for _, job := range jobs {
		if !job.State.Alive() {
			continue
		}
		found.Level, found.Jobs = Working, append(found.Jobs, job.ID)
		found.Unlimited = found.Unlimited || job.EndTime.IsZero()
		if job.EndTime.After(found.Limit) {
			found.Limit = job.EndTime
		}
	}
	return found
}

// Machine is what a machine shows of its jobs, with no word from slurmctld.
type Machine struct {
	// Jobs holds those that have a step here, unless Err says why scontrol could not tell.
	Jobs []uint32
	Err  error
	// Processes is empty if /proc could not be read.
	Processes []machine.Process
}

// Work goes by the processes if it can: scontrol misses a Prolog, and believes the socket of a step that was killed.
func (m Machine) Work() (found Work) {
	for _, id := range m.Jobs {
		found.Jobs = append(found.Jobs, strconv.FormatUint(uint64(id), 10))
	}
	if len(m.Processes) > 0 {
		found.Level = levelOf(m.Processes)
	} else if m.Err != nil || len(m.Jobs) > 0 {
		found.Level = Working
	}
	return found
}

// Busy says why the node cannot be taken for idle, or returns nil.
func (m Machine) Busy() error {
	switch work := m.Work(); {
	case work.Level == Idle:
		return nil
	case len(work.Jobs) > 0:
		return fmt.Errorf("the node is busy with job %s", work.Jobs[len(work.Jobs)-1])
	default:
		return cmp.Or(m.Err, errors.New("the node is busy with a Prolog or an Epilog"))
	}
}

func levelOf(processes []machine.Process) Level {
	if len(machine.RunningJobs(processes)) > 0 {
		return Working
	}
	level := Idle
	isSlurmd := map[int]bool{}
	for _, p := range processes {
		isSlurmd[p.PID] = p.Name == "slurmd"
		if job, _ := p.Step(); job != "" {
			level = Reporting
		}
	}
	for _, p := range processes {
		isPrologOrEpilog := isSlurmd[p.Parent] && p.Name != "slurmd" && p.Name != HealthProgram
		if isPrologOrEpilog {
			return Working
		}
	}
	return level
}
