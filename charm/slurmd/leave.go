package slurmd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmd/internal/present"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// ownsDaemon reports whether the slurmd on the machine is this unit's.
func (w *worker) ownsDaemon() bool {
	serving, _ := daemon.ServedFile.Load(w.unit.Host())
	return !daemon.ClientSocket.ClaimedByAnother(w.unit) && w.daemon.Managed() && (serving.Node == w.name || serving.Node == "")
}

// leave is the pass of a unit that is being removed.
func (w *worker) leave(ctx context.Context) error {
	h := w.unit.Host()
	leaving := juju.Maintenance("leaving the cluster")
	hold.Withdraw(w.unit)
	if !w.ownsDaemon() {
		return errors.Join(w.leaveWithoutNode(ctx), leaving)
	}
	hold.Show(ctx, w.unit, leaving.Message)
	record := hold.Begin(ctx, w.unit, w.state.Instance, w.options.drainTimeout)
	if record.Detached || hold.ControllerHolds(w.unit) && w.mayDetach(ctx) && w.detach(ctx, record) {
		return leaving
	}
	// The first look can take seconds, in which the hook could be killed.
	record.GuardLock(ctx, w.unit)
	node := w.leavingNode(membership.CauseLeaving.Reason(""))
	detached := false
	node.handOver = func(ctx context.Context) bool {
		detached = w.blocksPromotion(ctx) && w.detach(ctx, record)
		return detached
	}
	err := node.wait(ctx, record, func(work decide.Work) {
		record.GuardLock(ctx, w.unit)
		hold.Show(ctx, w.unit, record.Progress(present.Awaited(work), present.IfCutShort(work), w.unit.MachineID()))
	})
	if err != nil {
		return err
	}
	hold.End(w.unit)
	if detached {
		return leaving
	}
	return errors.Join(cleanUp(ctx, h), leaving)
}

// leaveWithoutNode is for a unit that has no slurmd. It may be the last unit on a machine that has other work.
func (w *worker) leaveWithoutNode(ctx context.Context) error {
	err := hold.Machine(ctx, w.unit)
	if err != nil || w.daemon.Managed() || daemon.ClientSocket.ClaimedByAnother(w.unit) {
		return err
	}
	return cleanUp(ctx, w.unit.Host())
}

func cleanUp(ctx context.Context, h host.Host) error {
	if err := daemon.Retire(ctx, observe.Daemon(h)); err != nil {
		return err
	}
	_, holdErr := h.RemoveFile(hold.File.Path)
	_, claimErr := h.RemoveFile(claim.File.Path)
	return errors.Join(holdErr, claimErr, logins.AllowAny(h), forgetAllocation(h), removeChecks(h), observe.ForgetHardware(h), forgetJoining(h),
		hosts.Remove(h), daemon.RemoveSecrets(h, packages.Slurmd))
}
