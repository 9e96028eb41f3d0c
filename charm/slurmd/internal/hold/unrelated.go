package hold

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// allocatedFile is true while the node may still be part of a job, under a controller that Juju no longer
// shows to the unit. A reboot ends any such job, and removes the file.
var allocatedFile = stored.File[bool]{Path: paths.BootDir + "/allocated.json", Version: 1}

// ForgetAllocation records that the node is part of no job under a former relation.
func ForgetAllocation(h host.Host) error {
	_, err := h.RemoveFile(allocatedFile.Path)
	return err
}

// LeaveRelation drains the node in the last hook of its relation. On Juju 4 it stays in that hook until the jobs
// have ended. removed is set if the unit is removed meanwhile.
func (n Node) LeaveRelation(ctx context.Context, relation *juju.Relation, statuses *juju.Statuses) (removed bool, err error) {
	h := n.Unit.Host()
	leaving := n.leaving(membership.UnrelatedReason(relation.ID))
	_, result := leaving.check(ctx)
	if !result.over && n.controllerFate(ctx).mayStay() {
		statuses.AddError(allocatedFile.Save(h, true))
	}
	// A controller unit on this machine holds the machine in this unit's place, and its hooks must go on.
	if !result.over && shared.NeedsRelation(n.Unit) && !shared.ControllerHolds(n.Unit) {
		removed, err = shared.Stay(ctx, n.Unit, relation, func() shared.Awaited {
			_, result = leaving.check(ctx)
			if result.over {
				return shared.Awaited{}
			}
			return result.awaited()
		})
	}
	if result.over {
		statuses.AddError(ForgetAllocation(h))
	}
	return removed, err
}

// WithoutController keeps slurmd running until its node is out of service and has no job. It then stops slurmd, so
// that no job can start here if someone resumes the node: Juju 4 would no longer wait for this unit.
// The unit cannot serve, so the result is never nil.
func (n Node) WithoutController(ctx context.Context) error {
	h := n.Unit.Host()
	shared.Withdraw(n.Unit)
	unrelated := daemon.Unrelated(n.Unit, daemon.Endpoint, "slurmctld")
	if !local.Slurmd(h).Managed() {
		return unrelated
	}
	// On a reused machine, slurmd still serves the earlier unit's node.
	servedNode, err := daemon.ServedNode(h)
	if err != nil {
		return err
	}
	node := cmp.Or(servedNode, n.Name)
	if slurmd := observeSlurmd(ctx, h, n.Gate); slurmd.phase != running {
		n.followController(ctx, observation{silence: &silence{err: slurm.ErrUnreachable, slurmd: slurmd}})
	}
	if work := localWork(ctx, h, node); work.Level != shared.Idle {
		status := juju.Waiting("unrelated, and still running %s", work.Awaited().Name)
		if shared.NeedsRelation(n.Unit) {
			status.Message += "; removing this unit now would not wait"
		}
		return status
	}
	finished, err := n.isFinished(ctx, node)
	if err != nil {
		return err
	}
	// A job may have started while Slurm was being asked.
	if !finished || localWork(ctx, h, node).Level != shared.Idle {
		return daemon.Watch(unrelated)
	}
	retireErr := daemon.Retire(ctx, local.Slurmd(h))
	forgetErr := ForgetAllocation(h)
	return errors.Join(retireErr, forgetErr, unrelated)
}

// isFinished reports whether the node has no job and can get none.
func (n Node) isFinished(ctx context.Context, node string) (bool, error) {
	h := n.Unit.Host()
	seen, err := local.Node(ctx, h, node)
	var jobs []slurm.Job
	if err == nil {
		jobs, err = local.Client(h).JobsOn(ctx, node)
	}
	switch {
	case errors.Is(err, slurm.ErrNoSuchNode):
		return true, nil
	case err == nil:
		return isEmpty(seen, jobs), nil
	}
	return n.isFinishedInSilence(ctx, err)
}

// isFinishedInSilence is [Node.isFinished] if slurmctld has not answered, which it cannot while slurmd is down.
func (n Node) isFinishedInSilence(ctx context.Context, slurmErr error) (bool, error) {
	h := n.Unit.Host()
	// A slurmd that has only crashed is back in seconds.
	poll := host.Poll{Interval: time.Second, Timeout: quietPeriod}
	isUp, err := poll.Until(ctx, h.Clock, func() (bool, error) {
		state, err := local.Slurmd(h).State(ctx)
		return state.Running(), err
	})
	if err != nil || isUp {
		return false, err
	}
	allocated, err := allocatedFile.Load(h)
	if err != nil {
		return false, err
	}
	if !allocated {
		return true, nil
	}
	// A slurmd that waits for its controller may belong to a job that has no process here.
	down := silence{err: slurmErr, slurmd: observeSlurmd(ctx, h, n.Gate)}
	return !down.mayBeAllocated(), nil
}
