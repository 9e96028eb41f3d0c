package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const requestTimeout = 15 * time.Second

// DetachedFile holds what a detached hold waits for, for as long as it does. A detached hold is the wait of
// a compute unit that has left a controller's machine, carried on outside Juju. A reboot ends the hold,
// its jobs and this file.
var DetachedFile = stored.File[Awaited]{Path: stored.BootDir + "/detached.json", Version: 1}

// MachineWork answers "may this machine still have work?". It returns what would be lost with the machine,
// or nothing: the jobs of its node, whether or not that node still has a unit, and its srun and salloc commands.
func MachineWork(ctx context.Context, h host.Host) Awaited {
	if machine.Exists(h, DetachedFile.Path) {
		return detachedWork(h)
	}
	allocated, answered := allocatedJobs(ctx, h)
	processes := machine.Processes(h)
	running := machine.RunningJobs(processes)
	sessions := sessionsAmong(processes)
	switch {
	case len(allocated) > 0:
		return ForJobs(allocated)
	case len(running) > 0:
		return ForJobs(running)
	case len(sessions) > 0:
		return ForSessions(sessions)
	case !answered && !ControllersLeave(h):
		return ForAnswer()
	}
	return Awaited{}
}

// HasJobs reports whether the machine's node, with or without a unit, is known to have a job.
func HasJobs(ctx context.Context, h host.Host) bool {
	if machine.Exists(h, DetachedFile.Path) || len(machine.RunningJobs(machine.Processes(h))) > 0 {
		return true
	}
	allocated, _ := allocatedJobs(ctx, h)
	return len(allocated) > 0
}

// ForJobs is the wait for jobs, of which there may be none that can be named.
func ForJobs(ids []string) Awaited {
	if len(ids) == 0 {
		return Awaited{Name: "jobs", Brief: "jobs"}
	}
	return Awaited{Name: words.Labelled("job", ids, Listed), Brief: words.Count(len(ids), "job")}
}

// ForAnswer is the wait of a node that looks idle while slurmctld cannot be asked.
func ForAnswer() Awaited {
	const silent = "slurmctld, which does not answer"
	return Awaited{Name: silent + ", to confirm that no job is here", Brief: silent}
}

func detachedWork(h host.Host) Awaited {
	awaited, _ := DetachedFile.Load(h)
	if awaited.Name == "" {
		return ForJobs(nil)
	}
	return awaited
}

// allocatedJobs asks Slurm about the node that slurmd serves here. Between its steps, a job has no process
// on most of its nodes.
func allocatedJobs(ctx context.Context, h host.Host) (alive []string, answered bool) {
	serving, _ := daemon.ServedFile.Load(h)
	if serving.Node == "" || !daemon.RunsSlurmd(ctx, h) {
		return nil, true
	}
	jobs, err := slurm.NewClient(h, slurm.WithTimeout(requestTimeout)).JobsOn(ctx, serving.Node)
	if err != nil {
		// A node that slurmctld does not know, or turns away, is part of no job.
		return nil, errors.Is(err, slurm.ErrNoSuchNode) || slurm.SignatureRefused(err)
	}
	for _, job := range jobs {
		if job.State.Alive() {
			alive = append(alive, job.ID)
		}
	}
	return alive, true
}
