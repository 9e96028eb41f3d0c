// Package hold keeps slurmd running, and the machine alive, until the node's last job has ended. That is needed
// when the unit is removed, when its relation is removed, and when a new unit takes over a machine.
//
// What the other charms' holds need too is in charm/internal/hold, which is imported here as shared.
package hold

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// Gate reports whether the health checks are known to have kept slurmd from starting ever since the boot.
type Gate func(host.Host) (closed bool)

// Node is the node of a compute unit.
type Node struct {
	Unit *juju.Unit
	Name string
	Gate Gate
}

// Leave is the hold of a unit that is being removed. It returns once the node has no work, the wait has been
// cut short, or the hold is detached. The caller must leave slurmd alone if the hold is detached.
func (n Node) Leave(ctx context.Context, instance string, timeout time.Duration) (detached bool, err error) {
	shared.Show(ctx, n.Unit, daemon.Leaving().Message)
	record := shared.Begin(ctx, n.Unit, instance, timeout)
	if record.Detached {
		return true, nil
	}
	if shared.ControllerHolds(n.Unit) && n.mayDetach(ctx) {
		detached = n.detach(ctx, record)
	}
	if detached {
		return true, nil
	}
	// The first observation can take seconds, in which the hook could be killed.
	record.GuardLock(ctx, n.Unit)
	leaving := n.leaving(membership.CauseLeaving.Reason(""))
	leaving.handOver = func(ctx context.Context) bool {
		if n.blocksPromotion(ctx) {
			detached = n.detach(ctx, record)
		}
		return detached
	}
	err = leaving.await(ctx, record, func(result verdict) {
		record.GuardLock(ctx, n.Unit)
		shared.Show(ctx, n.Unit, record.Progress(result.awaited(), result.ifCutShort(), n.Unit.MachineID()))
	})
	if err != nil {
		return false, err
	}
	shared.End(n.Unit)
	return detached, nil
}

// ForgetRecord removes the record of a hold that is over.
func ForgetRecord(h host.Host) error {
	_, err := h.RemoveFile(shared.File.Path)
	return err
}

func (n Node) leaving(reason string) *leavingNode {
	return &leavingNode{
		host:       n.Unit.Host(),
		name:       n.Name,
		gate:       n.Gate,
		wait:       wait{reason: reason, awaitsSessions: true, needsSlurmd: true},
		controller: n.controllerFate,
		follow:     n.followController,
	}
}

// leavingNode is a node that is kept out of service until its last job has ended.
type leavingNode struct {
	host host.Host
	name string
	gate Gate
	wait wait
	// controller asks Juju what will become of the controller.
	controller func(context.Context) controllerFate
	// follow, if set, is called after each observation that slurmctld has not answered.
	follow func(context.Context, observation)
	// handOver, if set, is called while the hold is stalled. It reports whether the hold now goes on elsewhere.
	handOver func(context.Context) bool
	// onlySigner, if set, says before each observation whether only this slurmd signs the machine's requests.
	onlySigner func(context.Context) bool
}

// check is one round of the hold. It drains the node, then reads the node's jobs, and carries out the verdict.
func (n *leavingNode) check(ctx context.Context) (observation, verdict) {
	if n.onlySigner != nil {
		n.wait.needsSlurmd = n.onlySigner(ctx)
		n.wait.awaitsSessions = n.wait.needsSlurmd
	}
	drainErr := n.drain(ctx)
	seen := n.observe(ctx, drainErr)
	if n.wait.needsController(seen) {
		seen.controller = n.controller(ctx)
	}
	var result verdict
	n.wait, result = n.wait.next(seen)
	if result.startSlurmd {
		// If this fails, the next round tries again.
		_ = local.Slurmd(n.host).Restart(ctx)
	}
	if n.follow != nil && !seen.answered() && !result.over {
		n.follow(ctx, seen)
	}
	return seen, result
}

// await keeps the machine for as long as it has work. Only the end of ctx makes it fail: any other
// error would let Juju take the machine.
func (n *leavingNode) await(ctx context.Context, record shared.Record, show func(verdict)) error {
	start := n.host.Clock.Now()
	for {
		_, result := n.check(ctx)
		if result.over {
			return ctx.Err()
		}
		if why := record.CutShort(n.host); why != "" {
			n.requeueJobs(ctx, why)
			return ctx.Err()
		}
		if result.stalled && n.handOver != nil {
			if handedOver := n.handOver(ctx); handedOver {
				return nil
			}
		}
		show(result)
		if err := record.Pause(ctx, n.host.Clock, start); err != nil {
			return err
		}
	}
}
