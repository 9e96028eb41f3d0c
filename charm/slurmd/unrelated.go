package slurmd

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmd/internal/present"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// allocatedFile is true while a node may still be part of a job, of a controller that Juju no longer
// shows to the unit. A reboot ends any such job.
var allocatedFile = stored.File[bool]{Path: stored.BootDir + "/allocated.json", Version: 1}

func forgetAllocation(h host.Host) error {
	_, err := h.RemoveFile(allocatedFile.Path)
	return err
}

// leaveRelation drains the node in the last hook of its relation. On Juju 4 it stays there until the jobs
// have ended. dying is set if the unit is removed meanwhile.
func (w *worker) leaveRelation(ctx context.Context, relation *juju.Relation) (dying bool, err error) {
	h := w.unit.Host()
	hold.Withdraw(w.unit)
	if !w.ownsDaemon() {
		return false, nil
	}
	leaving := w.leavingNode(membership.UnrelatedReason(relation.ID))
	_, verdict := leaving.look(ctx)
	if !verdict.Over && w.controller(ctx).MayStay() {
		w.note(allocatedFile.Save(h, true))
	}
	// A controller unit here holds the machine in this unit's place, and its hooks must go on.
	if !verdict.Over && hold.NeedsRelation(w.unit) && !hold.ControllerHolds(w.unit) {
		dying, err = hold.Stay(ctx, w.unit, relation, func() hold.Awaited {
			if _, verdict = leaving.look(ctx); verdict.Over {
				return hold.Awaited{}
			}
			return present.Awaited(verdict.Work)
		})
	}
	if verdict.Over {
		w.note(forgetAllocation(h))
	}
	return dying, err
}

// withoutController keeps slurmd running until its node is out of service and has no job. It then stops it,
// so that no job can start here if someone resumes the node: Juju 4 would no longer wait for this unit.
func (w *worker) withoutController(ctx context.Context) error {
	h := w.unit.Host()
	hold.Withdraw(w.unit)
	unrelated := daemon.Unrelated(w.unit, daemon.Endpoint, "slurmctld")
	if !w.daemon.Managed() {
		return unrelated
	}
	// On a reused machine it is still the earlier unit's node that slurmd serves.
	serving, _ := daemon.ServedFile.Load(h)
	node := cmp.Or(serving.Node, w.name)
	if slurmd := observe.Slurmd(ctx, h); !slurmd.Running {
		w.followController(ctx, decide.Look{Err: slurm.ErrUnreachable, Slurmd: slurmd})
	}
	if found := w.localWork(ctx, node); found.Level >= decide.Reporting {
		status := juju.Waiting("unrelated, and still running %s", present.Work(found))
		if hold.NeedsRelation(w.unit) {
			status.Message += "; removing this unit now would not wait"
		}
		return status
	}
	finished, err := w.nodeIsFinished(ctx, node)
	if err != nil {
		return err
	}
	// A job may have started while Slurm was being asked.
	if !finished || w.localWork(ctx, node).Level >= decide.Reporting {
		return daemon.Watch(unrelated)
	}
	return errors.Join(daemon.Retire(ctx, w.daemon), forgetAllocation(h), unrelated)
}

// localWork includes srun and salloc commands, whose requests slurmd signs.
func (w *worker) localWork(ctx context.Context, node string) decide.Work {
	found := health.LocalJobs(ctx, w.unit.Host(), node).Work()
	if found.Level == decide.Idle {
		if sessions := hold.Sessions(w.unit.Host()); len(sessions) > 0 {
			return decide.Work{Level: decide.Working, Sessions: sessions}
		}
	}
	return found
}

// nodeIsFinished reports whether the node has no job and can get none.
func (w *worker) nodeIsFinished(ctx context.Context, node string) (bool, error) {
	h := w.unit.Host()
	seen, slurmErr := observe.Node(ctx, h, node)
	var jobs []slurm.Job
	if slurmErr == nil {
		jobs, slurmErr = observe.Client(h).JobsOn(ctx, node)
	}
	switch {
	case errors.Is(slurmErr, slurm.ErrNoSuchNode):
		return true, nil
	case slurmErr == nil:
		return decide.Empty(seen, jobs), nil
	}
	// Slurm cannot be asked while slurmd is down. A slurmd that has only crashed is back in seconds, and one
	// that waits for its controller may belong to a job that has no process here.
	for start := h.Clock.Now(); h.Clock.Now().Sub(start) < decide.IdlePatience; {
		if state, err := w.daemon.State(ctx); err != nil || state.Running() {
			return false, err
		}
		if err := h.Clock.Sleep(ctx, time.Second); err != nil {
			return false, err
		}
	}
	allocated, err := allocatedFile.Load(h)
	return !allocated || !decide.Look{Err: slurmErr, Slurmd: observe.Slurmd(ctx, h)}.MayBeAllocated(), err
}
