package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/apply"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/present"
	"github.com/muster-hpc/muster/lib/juju"
)

func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("plan", plan).ReadOnly(),
		juju.NewAction("show-current-config", act[pass.ShowConfig](present.Config)).ReadOnly(),
		juju.NewAction("history", history).ReadOnly(),
		juju.NewAction("drain", drain),
		juju.NewAction("resume", resume),
		juju.NewAction("set-node-state", setNodeState),
		juju.NewAction("set-maintenance", act[pass.SetMaintenance](present.Maintenance)),
		juju.NewAction("evict", act[pass.Evict](present.Evictions)),
		juju.NewAction("rotate-auth-key", act[pass.RotateKey](present.Status)),
		juju.NewAction("rotate-jwt-key", act[pass.RotateTokenKey](present.Status)),
		juju.NewAction("promote", act[pass.Promote](present.Status)),
		juju.NewAction("create-backup", createBackup),
		backup.ListAction("slurmctld"),
		juju.NewAction("restore", restore),
		upgrade.Action(packages.Slurmctld, newKeeper),
		juju.NewAction("set-scaling", setScaling),
	}
}

// act makes an action of the four steps. Its parameters go into the world as an intent.
func act[I pass.Intent, R any](show func(*pass.Decision, pass.Outcome) (R, error)) func(context.Context, *juju.Unit, I) (R, error) {
	return func(ctx context.Context, unit *juju.Unit, intent I) (R, error) {
		decision := decide.Action(observe.New(unit).World(ctx, pass.Earlier{}, intent))
		return show(decision, apply.Decision(ctx, unit, decision))
	}
}

// plan shows the decision of a pass, and leaves out the step that would apply it.
func plan(ctx context.Context, unit *juju.Unit, intent pass.Plan) (present.PlanResult, error) {
	world := observe.New(unit).World(ctx, pass.Earlier{}, intent)
	return present.Plan(world, decide.Action(world), intent)
}

func history(ctx context.Context, unit *juju.Unit, intent pass.ShowHistory) (present.HistoryResult, error) {
	world := observe.New(unit).World(ctx, pass.Earlier{}, intent)
	return present.History(world, decide.Action(world))
}

var setNodeState = act[pass.SetNodeState](present.Nodes)

type resumeParams struct {
	Nodes string `juju:"nodename"`
}

type drainParams struct {
	resumeParams
	Reason string `juju:"reason"`
}

func drain(ctx context.Context, unit *juju.Unit, params drainParams) (present.NodesResult, error) {
	return setNodeState(ctx, unit, pass.SetNodeState{Parameter: "nodename", Nodes: params.Nodes, State: "drain", Reason: params.Reason})
}

func resume(ctx context.Context, unit *juju.Unit, params resumeParams) (present.NodesResult, error) {
	return setNodeState(ctx, unit, pass.SetNodeState{Parameter: "nodename", Nodes: params.Nodes, State: "resume"})
}

func setScaling(ctx context.Context, unit *juju.Unit, intent pass.SetScaling) (present.ScalingResult, error) {
	world := observe.New(unit).World(ctx, pass.Earlier{}, intent)
	decision := decide.Action(world)
	return present.Scaling(world, decision, apply.Decision(ctx, unit, decision))
}
