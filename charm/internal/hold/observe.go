package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const requestTimeout = 15 * time.Second

// DetachedFile says what a detached hold waits for, and exists for as long as that hold does. A detached hold
// is the wait of a compute unit that has left a controller's machine, carried on outside Juju. A reboot ends
// the hold, its jobs and this file.
var DetachedFile = stored.File[Awaited]{Path: paths.BootDir + "/detached.json", Version: 1}

// MachineWork gathers the [Evidence] for a unit that has no node of its own, and returns what to wait for: the
// jobs of the machine's node, whether or not that node still has a unit, and the machine's srun and salloc commands.
func MachineWork(ctx context.Context, h host.Host) Awaited {
	if machine.Exists(h, DetachedFile.Path) {
		return detachedWork(h)
	}
	allocated, answered := allocatedJobs(ctx, h)
	processes, readErr := machine.ReadProcesses(h)
	evidence := Evidence{
		Allocated:     workOfIDs(allocated),
		Local:         workOfIDs(machine.RunningJobs(processes)),
		Sessions:      sessionsAmong(processes, readErr),
		AnswerMissing: !answered && !ControllersLeave(h),
	}
	return evidence.Work().Awaited()
}

// HasJobs reports whether the machine's node, with or without a unit, is known to have a job, or /proc
// could not be read. It is no test of an idle machine, since it ignores sessions and a silent slurmctld.
func HasJobs(ctx context.Context, h host.Host) bool {
	if machine.Exists(h, DetachedFile.Path) {
		return true
	}
	processes, err := machine.ReadProcesses(h)
	if err != nil || len(machine.RunningJobs(processes)) > 0 {
		return true
	}
	allocated, _ := allocatedJobs(ctx, h)
	return len(allocated) > 0
}

// detachedWork assumes that there are jobs if the file cannot be read.
func detachedWork(h host.Host) Awaited {
	awaited, _ := DetachedFile.Load(h)
	if awaited.IsNothing() {
		return ForJobs(nil)
	}
	return awaited
}

// allocatedJobs asks Slurm for the jobs of the node that this machine's slurmd serves. The processes are not
// enough: between its steps, a job has no process on most of its nodes.
func allocatedJobs(ctx context.Context, h host.Host) (alive []string, answered bool) {
	if !daemon.RunsSlurmd(ctx, h) {
		return nil, true
	}
	node, err := daemon.ServedNode(h)
	if node == "" {
		return nil, err == nil
	}
	jobs, err := slurm.NewClient(h, slurm.WithTimeout(requestTimeout)).JobsOn(ctx, node)
	if err != nil {
		// A node that slurmctld does not know, or turns away, is part of no job.
		return nil, errors.Is(err, slurm.ErrNoSuchNode) || slurm.SignatureRefused(err) || daemon.SlurmdIsTurnedAway(ctx, h)
	}
	return WorkOf(jobs).Jobs, true
}
