package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/membership"
)

// On a controller's machine, a hook that waits would freeze the controller's hooks. So the compute unit leaves at
// once, and its hold is detached: it goes on in a service. The controller unit waits for that service if it is removed too.

// detachTimeout limits the start of the detached hold's service.
const detachTimeout = 30 * time.Second

// mayDetach reports whether the unit may leave before its jobs have ended.
func (n Node) mayDetach(ctx context.Context) bool {
	h := n.Unit.Host()
	// A slurmd that has never started has no job to wait for. Once it is disabled, systemd could no longer show that.
	if observeSlurmd(ctx, h, n.Gate).neverStarted && len(shared.Sessions(h)) == 0 {
		return false
	}
	// Subordinates would tear down under the jobs once the unit has left.
	return n.controllerFate(ctx) != controllerLeaves && !shared.HasSubordinates(ctx, n.Unit)
}

// blocksPromotion reports whether the primary has gone, and this hook keeps the standby on this machine from
// running actions. The hold would then wait for a slurmctld that only those actions can start.
func (n Node) blocksPromotion(ctx context.Context) bool {
	var known controllerAddresses
	known.inJuju = n.controllersInJuju(ctx)
	known.inCache = controllersInCache(n.Unit.Host())
	return shared.ControllerHolds(n.Unit) && len(known.inCache) > 0 && known.replaced()
}

// detach hands the hold over to its service, and reports whether that has worked.
func (n Node) detach(ctx context.Context, record shared.Record) (detached bool) {
	if err := n.startDetached(ctx); err != nil {
		n.Unit.Log().WarnContext(ctx, "cannot hold outside the hook, so the controller's hooks wait too", "error", err)
		return false
	}
	record.Detached = true
	// If this fails, the next hook starts a second hold, which does no harm.
	_ = shared.File.Save(n.Unit.Host(), record)
	return true
}

// startDetached returns once the controller unit can see the detached hold, or that hold is already over.
func (n Node) startDetached(ctx context.Context) error {
	h := n.Unit.Host()
	slurmd := local.Slurmd(h)
	// A reboot ends the jobs and the service, and must not bring the node back.
	if err := slurmd.Disable(ctx); err != nil {
		return err
	}
	err := local.StartProgram(ctx, h, local.HoldArgument, "Wait for the jobs of "+n.Name, "--property=Restart=on-failure", "--property=RestartSec=5")
	if err != nil {
		return err
	}
	poll := host.Poll{Interval: 200 * time.Millisecond, Timeout: detachTimeout}
	started, err := poll.Until(ctx, h.Clock, func() (bool, error) {
		return !slurmd.Managed() || machine.Exists(h, shared.DetachedFile.Path), nil
	})
	if err == nil && !started {
		return errors.New("its service has not started")
	}
	return err
}

// RunDetached is the service of a detached hold. When the hold is over it calls cleanUp, unless another unit
// has taken the machine over meanwhile.
func RunDetached(ctx context.Context, h host.Host, gate Gate, cleanUp func(context.Context, host.Host) error) error {
	serving, servedErr := daemon.ServedFile.Load(h)
	name, nameErr := daemon.ServedNode(h)
	record, recordErr := shared.File.Load(h)
	if err := errors.Join(servedErr, nameErr, recordErr); err != nil {
		return err
	}
	if record.Instance == "" {
		return forgetDetached(h)
	}
	stillServes := func() bool {
		now, err := daemon.ServedFile.Load(h)
		return err == nil && now == serving
	}
	leaving := leavingNode{
		host: h,
		name: name,
		gate: gate,
		wait: wait{reason: membership.CauseLeaving.Reason("")},
		controller: func(context.Context) controllerFate {
			if shared.ControllersLeave(h) {
				return controllerLeaves
			}
			return controllerStays
		},
		follow: func(ctx context.Context, seen observation) {
			if stillServes() {
				followDetached(ctx, h, seen)
			}
		},
		onlySigner: func(ctx context.Context) bool { return stillServes() && !runsSlurmctld(ctx, h) },
	}
	// The unit's hook waits for this file.
	_ = shared.DetachedFile.Save(h, shared.ForJobs(nil))
	err := leaving.await(ctx, record, func(result verdict) { _ = shared.DetachedFile.Save(h, result.awaited()) })
	if err != nil {
		return err
	}
	var cleanUpErr error
	if stillServes() {
		cleanUpErr = cleanUp(ctx, h)
	}
	forgetErr := forgetDetached(h)
	return errors.Join(cleanUpErr, forgetErr)
}

func forgetDetached(h host.Host) error {
	_, err := h.RemoveFile(shared.DetachedFile.Path)
	return err
}

func runsSlurmctld(ctx context.Context, h host.Host) bool {
	state, err := systemd.Service{Host: h, Name: "slurmctld"}.State(ctx)
	return err == nil && state.Running()
}
