package slurmd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmd/internal/present"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/membership"
)

// On a controller's machine, a hook that waits would freeze the controller's hooks. So the compute unit
// leaves at once and its hold goes on in a service, which the controller unit waits for if it is removed too.

// detachTimeout is how long that service may take to start.
const detachTimeout = 30 * time.Second

// mayDetach is false for a unit with subordinates, which would tear down under its jobs once it has left. A node whose
// slurmd has never started has no job to wait for, and could no longer show that once its service was disabled.
func (w *worker) mayDetach(ctx context.Context) bool {
	if observe.Slurmd(ctx, w.unit.Host()).NeverStarted && len(hold.Sessions(w.unit.Host())) == 0 {
		return false
	}
	return w.controller(ctx) != decide.ControllerLeaves && !hold.HasSubordinates(ctx, w.unit)
}

// blocksPromotion reports whether this hook keeps actions from a standby on its machine, while the primary has gone.
// The hold would then wait for a slurmctld that only those actions can start.
func (w *worker) blocksPromotion(ctx context.Context) bool {
	known := decide.ControllerAddresses{InJuju: w.controllersInJuju(ctx), InCache: controllersInCache(w.unit.Host())}
	return hold.ControllerHolds(w.unit) && len(known.InCache) > 0 && known.Replaced()
}

// detach hands the hold over to that service, and reports whether it has.
func (w *worker) detach(ctx context.Context, record hold.Record) (detached bool) {
	h := w.unit.Host()
	// A reboot ends the jobs and that service, and must not bring the node back.
	err := w.daemon.Disable(ctx)
	if err == nil {
		err = runOutside(ctx, h, holdArgument, "Wait for the jobs of "+w.name, "--property=Restart=on-failure", "--property=RestartSec=5")
	}
	if err == nil {
		err = w.awaitDetached(ctx)
	}
	if err != nil {
		w.unit.Log().WarnContext(ctx, "cannot hold outside the hook, so the controller's hooks wait too", "error", err)
		return false
	}
	record.Detached = true
	// If this fails, the next hook starts a second hold, which does no harm.
	_ = hold.File.Save(h, record)
	return true
}

// awaitDetached returns once the controller unit can see the detached hold, or that hold is already over.
func (w *worker) awaitDetached(ctx context.Context) error {
	h := w.unit.Host()
	deadline := h.Clock.Now().Add(detachTimeout)
	for w.daemon.Managed() && !machine.Exists(h, hold.DetachedFile.Path) {
		if h.Clock.Now().After(deadline) {
			return errors.New("its service has not started")
		}
		if err := h.Clock.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// holdDetached is that service.
func holdDetached(ctx context.Context, h host.Host) error {
	serving, servedErr := daemon.ServedFile.Load(h)
	record, recordErr := hold.File.Load(h)
	if err := errors.Join(servedErr, recordErr); err != nil {
		return err
	}
	if record.Instance == "" {
		return forgetDetached(h)
	}
	// Another unit may take the machine over meanwhile.
	stillServes := func() bool {
		now, err := daemon.ServedFile.Load(h)
		return err == nil && now == serving
	}
	leaving := leavingNode{
		host: h, name: serving.Node, hold: decide.Hold{Reason: membership.CauseLeaving.Reason("")},
		controller: func(context.Context) decide.Controller {
			if hold.ControllersLeave(h) {
				return decide.ControllerLeaves
			}
			return decide.ControllerStays
		},
		follow: func(ctx context.Context, look decide.Look) {
			if stillServes() {
				followDetached(ctx, h, look)
			}
		},
		onlySigner: func(ctx context.Context) bool { return stillServes() && !runsSlurmctld(ctx, h) },
	}
	show := func(work decide.Work) { _ = hold.DetachedFile.Save(h, present.Awaited(work)) }
	show(decide.Work{Level: decide.Working})
	if err := leaving.wait(ctx, record, show); err != nil {
		return err
	}
	var cleanUpErr error
	if stillServes() {
		cleanUpErr = cleanUp(ctx, h)
	}
	return errors.Join(cleanUpErr, forgetDetached(h))
}

func forgetDetached(h host.Host) error {
	_, err := h.RemoveFile(hold.DetachedFile.Path)
	return err
}

func runsSlurmctld(ctx context.Context, h host.Host) bool {
	state, err := systemd.Service{Host: h, Name: "slurmctld"}.State(ctx)
	return err == nil && state.Running()
}
