package slurmctld

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/history"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/scaling"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Actions lists the charm's actions. The parameters, rules and results of each lie with its subject.
func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("plan", showPlan).ReadOnly(),
		juju.NewAction("show-current-config", showConfig).ReadOnly(),
		juju.NewAction("history", showHistory).ReadOnly(),
		juju.NewAction("accounts", showAccounts).ReadOnly(),
		juju.NewAction("usage", showUsage).ReadOnly(),
		juju.NewAction("why", showWhy).ReadOnly(),
		juju.NewAction("drain", drain),
		juju.NewAction("resume", resume),
		juju.NewAction("set-node-state", setNodeState),
		juju.NewAction("set-maintenance", setMaintenance),
		juju.NewAction("evict", evict),
		juju.NewAction("rotate-auth-key", rotateAuthKey),
		juju.NewAction("rotate-jwt-key", rotateTokenKey),
		juju.NewAction("promote", promote),
		juju.NewAction("create-backup", createBackup),
		backup.ListAction("slurmctld"),
		juju.NewAction("restore", restore),
		upgrade.Action(packages.Slurmctld, newStatefulDaemon),
		juju.NewAction("set-scaling", setScaling),
	}
}

// whyNoCluster returns why the unit cannot take an action that needs the cluster's state, or nil.
func (f *facts) whyNoCluster() error { return f.whyNot(f.plansCluster()) }

// whyNotPrimary returns why the unit cannot take an action that only the primary may, or nil.
func (f *facts) whyNotPrimary() error { return f.whyNot(f.isPrimary()) }

func (f *facts) whyNot(may bool) error {
	if err := f.whyUnready(); err != nil || may {
		return err
	}
	return fmt.Errorf("this unit stands by; run the action on %s", f.primary())
}

// planKnownCluster is for actions, which do nothing on a guess.
func (f *facts) planKnownCluster() (*cluster, error) {
	if err := f.forBackups().WhyNotPlan(); err != nil {
		return nil, err
	}
	c, err := f.planCluster()
	if err == nil && !f.slurm.Known {
		return nil, live.NoAnswerError{Cause: f.slurm.Err}
	}
	return c, err
}

func plannedNodes(c *cluster, err error) fact.Of[*nodes.Planned] {
	if err != nil {
		return fact.Failed[*nodes.Planned](err)
	}
	return fact.Known(&c.nodes)
}

func showConfig(ctx context.Context, unit *juju.Unit, _ struct{}) (config.ShowResult, error) {
	f := observeAction(ctx, unit, toDisk)
	if err := f.whyNoCluster(); err != nil {
		return config.ShowResult{}, err
	}
	return config.Show(f.disk.Conf.Files)
}

func showHistory(ctx context.Context, unit *juju.Unit, params history.ShowParams) (history.ShowResult, error) {
	f := observeAction(ctx, unit, toDisk)
	if err := f.whyNoCluster(); err != nil {
		return history.ShowResult{Primary: f.primary()}, err
	}
	events := fact.From(f.readEvents(unit.Host()))
	result, err := history.Show(params, events, &f.disk, f.now)
	if err == nil {
		result.Primary = f.primary()
	}
	return result, err
}

func (f *facts) readEvents(h host.Host) ([]report.Event, error) {
	record, err := f.history.Get()
	if errors.Is(err, fact.ErrNotRead) {
		return nil, cmp.Or(f.disk.Err, err)
	}
	if err != nil {
		return nil, err
	}
	return history.ReadEvents(state.Open(h, f.storage.Location()), record.Latest)
}

func drain(ctx context.Context, unit *juju.Unit, params nodes.DrainParams) (nodes.StateResult, error) {
	return setNodeState(ctx, unit, params.AsState())
}

func resume(ctx context.Context, unit *juju.Unit, params nodes.ResumeParams) (nodes.StateResult, error) {
	return setNodeState(ctx, unit, params.AsState())
}

func setNodeState(ctx context.Context, unit *juju.Unit, params nodes.StateParams) (nodes.StateResult, error) {
	needed := toDisk
	if params.Resumes() {
		needed = toSlurm
	}
	f := observeAction(ctx, unit, needed)
	if err := f.whyNoCluster(); err != nil {
		return nodes.StateResult{}, err
	}
	var planned fact.Of[*nodes.Planned]
	if params.Resumes() {
		planned = plannedNodes(f.planKnownCluster())
	}
	change, err := nodes.SetState(params, &f.disk, planned)
	if err != nil {
		return nodes.StateResult{}, err
	}
	outcome := f.apply(ctx, unit, change.Plan)
	return change.Result(outcome)
}

func setMaintenance(ctx context.Context, unit *juju.Unit, params nodes.MaintenanceParams) (nodes.StateResult, error) {
	f := observeAction(ctx, unit, toSlurm)
	if err := f.whyNoCluster(); err != nil {
		return nodes.StateResult{}, err
	}
	maintenance, err := nodes.SetMaintenance(params, &f.disk, plannedNodes(f.planKnownCluster()))
	if err != nil {
		return nodes.StateResult{}, err
	}
	outcome := f.apply(ctx, unit, maintenance.Plan)
	return maintenance.Result(outcome)
}

func evict(ctx context.Context, unit *juju.Unit, params nodes.EvictParams) (nodes.EvictResult, error) {
	f := observeAction(ctx, unit, toSlurm)
	if err := f.whyNoCluster(); err != nil {
		return nodes.EvictResult{}, err
	}
	c, clusterErr := f.planKnownCluster()
	eviction, err := nodes.DecideEvict(params, &f.disk, plannedNodes(c, clusterErr))
	if err != nil {
		return nodes.EvictResult{}, err
	}
	if params.DryRun {
		return eviction.Result(true)
	}
	// The history learns first which requeues are the operator's.
	_, plan := history.Decide(f.forHistory(c), eviction.Requeued())
	plan.Do(eviction)
	if err := f.apply(ctx, unit, plan).Err; err != nil {
		return nodes.EvictResult{}, err
	}
	return eviction.Result(false)
}

// answer runs an action that any unit may take once it is ready, and whose result is a sentence.
func answer(ctx context.Context, unit *juju.Unit, decide func(*facts) step.Answer) (step.AnswerResult, error) {
	f := observeAction(ctx, unit, toModel)
	if err := f.whyUnready(); err != nil {
		return step.AnswerResult{}, err
	}
	decided := decide(f)
	outcome := f.apply(ctx, unit, decided.Plan)
	return decided.Result(outcome)
}

func rotateAuthKey(ctx context.Context, unit *juju.Unit, _ struct{}) (step.AnswerResult, error) {
	return answer(ctx, unit, func(f *facts) step.Answer { return keys.BeginRotation(f.forKeys(), f.packages.Version) })
}

func rotateTokenKey(ctx context.Context, unit *juju.Unit, _ struct{}) (step.AnswerResult, error) {
	return answer(ctx, unit, func(f *facts) step.Answer { return keys.RotateTokenKey(f.forKeys()) })
}

func promote(ctx context.Context, unit *juju.Unit, params failover.PromoteParams) (step.AnswerResult, error) {
	return answer(ctx, unit, func(f *facts) step.Answer { return failover.Promote(f.forFailover(), &f.disk, params) })
}

func setScaling(ctx context.Context, unit *juju.Unit, params scaling.SetParams) (scaling.SetResult, error) {
	f := observeAction(ctx, unit, toModel)
	result := scaling.SetResult{Primary: f.primary()}
	// Juju runs one unit's actions one at a time, so only the primary can give out a lease safely.
	if err := cmp.Or(f.whyNotPrimary(), f.disk.Err); err != nil {
		return result, err
	}
	holder, plan := scaling.Set(params, f.scaling, f.model.Compute, f.now)
	result.Holder = holder
	outcome := f.apply(ctx, unit, plan)
	return result, cmp.Or(plan.Err, outcome.Err)
}
