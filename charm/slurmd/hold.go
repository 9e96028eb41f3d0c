package slurmd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/apply"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/lib/host"
)

// leavingNode is a node that is kept out of service until its last job has ended.
type leavingNode struct {
	host host.Host
	name string
	hold decide.Hold
	// controller asks Juju what will become of the controller.
	controller func(context.Context) decide.Controller
	// follow, if set, is called after each look that Slurm has not answered.
	follow func(context.Context, decide.Look)
	// handOver, if set, is called while the hold is stalled. It reports whether the hold now goes on elsewhere.
	handOver func(context.Context) bool
	// onlySigner, if set, says before each look whether only this slurmd signs the machine's requests.
	onlySigner func(context.Context) bool
}

func (w *worker) leavingNode(reason string) *leavingNode {
	return &leavingNode{
		host: w.unit.Host(), name: w.name, hold: decide.Hold{Reason: reason, AwaitsSessions: true, NeedsSlurmd: true},
		controller: w.controller, follow: w.followController,
	}
}

// controllerUnknown stands in for Juju where that cannot be asked.
func controllerUnknown(context.Context) decide.Controller { return decide.ControllerUnknown }

func (w *worker) controller(ctx context.Context) decide.Controller {
	if hold.AwaitsOwnController(w.unit.Host()) {
		return decide.ControllerLeaves
	}
	goal, err := w.unit.RefreshGoalState(ctx)
	if err != nil {
		return decide.ControllerUnknown
	}
	allocated, _ := allocatedFile.Load(w.unit.Host())
	return decide.ControllerOf(goal.Endpoints[daemon.Endpoint], allocated)
}

// look observes, decides and applies twice: for the node's drain, and then for its jobs.
func (n *leavingNode) look(ctx context.Context) (look decide.Look, verdict decide.Verdict) {
	if n.onlySigner != nil {
		n.hold.NeedsSlurmd = n.onlySigner(ctx)
		n.hold.AwaitsSessions = n.hold.NeedsSlurmd
	}
	// Nothing may come between the reading and the drain, or it could replace one that an operator sets meanwhile.
	node, err := observe.Node(ctx, n.host, n.name)
	if err == nil && n.hold.NeedsDrain(node) {
		err = apply.Drain(ctx, n.host, n.name, n.hold.Reason)
	}

	look = observe.Look(ctx, n.host, n.name, err)
	if n.hold.NeedsController(look) {
		look.Controller = n.controller(ctx)
	}
	n.hold, verdict = n.hold.Next(look)
	apply.Verdict(ctx, n.host, verdict)
	if n.follow != nil && !look.Answered() && !verdict.Over {
		n.follow(ctx, look)
	}
	return look, verdict
}

// wait keeps the machine for as long as it has work. Only the end of ctx makes it fail: any other
// error would let Juju take the machine.
func (n *leavingNode) wait(ctx context.Context, record hold.Record, show func(progress decide.Work)) error {
	for start := n.host.Clock.Now(); ; {
		_, verdict := n.look(ctx)
		if verdict.Over {
			return ctx.Err()
		}
		if why := record.CutShort(n.host); why != "" {
			return apply.RequeueJobs(ctx, n.host, n.name, why)
		}
		if verdict.Stalled && n.handOver != nil && n.handOver(ctx) {
			return nil
		}
		show(verdict.Work)
		if err := record.Pause(ctx, n.host.Clock, start); err != nil {
			return err
		}
	}
}
