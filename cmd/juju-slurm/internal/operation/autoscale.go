package operation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/scale"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
)

// AutoscaleSpec is how one application is to follow the queue.
type AutoscaleSpec struct {
	Application string
	scale.Bounds
	// Pool lists the machines to use. Without one, Juju makes a machine for each unit.
	Pool []string
	// Interval is the time between two looks, and StartTimeout how long a unit may take to enter service.
	Interval, StartTimeout time.Duration
	Once                   bool
}

// autoscaler reads everything afresh at each look, so it can be ended at any moment.
type autoscaler struct {
	Session
	AutoscaleSpec
	// holder is its name when it asks the controller for its turn.
	holder string
	// announced is set once the controller has been told of Max.
	announced bool
	// told is what the last look has said, which is not said again.
	told, telling map[string]bool
}

// endedError ends an autoscaler, where any other failure only ends one look.
type endedError struct{ error }

// Autoscale adds and removes units until the context ends.
func (s Session) Autoscale(ctx context.Context, spec AutoscaleSpec) error {
	a := &autoscaler{Session: s, AutoscaleSpec: spec, holder: rand.Text()}
	if err := a.findApplication(ctx); err != nil {
		return err
	}
	refusal, err := a.refusal(ctx)
	if err != nil {
		return err
	}
	if refusal != "" {
		return fmt.Errorf("cannot scale %s: %s", a.Application, refusal)
	}
	for {
		a.told, a.telling = a.telling, map[string]bool{}
		err := a.round(ctx)
		if _, ended := errors.AsType[endedError](err); ended || spec.Once || s.DryRun || ctx.Err() != nil || errors.Is(err, cluster.ErrReadOnly) {
			return err
		} else if err != nil {
			a.tell("Doing nothing: %v", err)
		}
		if err := s.Cluster.Sleep(ctx, spec.Interval); err != nil {
			return err
		}
	}
}

// EndAutoscaling has the controller drop an application's spares, which ends any autoscaler of it.
func (s Session) EndAutoscaling(ctx context.Context, application string) error {
	a := &autoscaler{Session: s, AutoscaleSpec: AutoscaleSpec{Application: application}}
	if err := a.findApplication(ctx); err != nil || s.DryRun {
		return err
	}
	_, err := s.Cluster.SetScaling(ctx, cluster.ScalingParams{Application: a.Application})
	if err == nil {
		s.Preview.Say(a.Application + " no longer scales with the queue. Its units stay as they are.")
	}
	return err
}

func (a *autoscaler) findApplication(ctx context.Context) error {
	controller, compute, err := a.Cluster.Units(ctx)
	if err != nil {
		return err
	}
	a.Application = tidy(a.Application)
	switch {
	case !slices.ContainsFunc(compute, func(app cluster.Application) bool { return app.Name == a.Application }):
		return fmt.Errorf("cannot find the compute application %.64q; see `juju status`", a.Application)
	case !slices.Contains(controller.Related["slurmd"], a.Application):
		return fmt.Errorf("%s is not in the cluster; run `juju integrate %s %[1]s`", a.Application, controller.Name)
	}
	return nil
}

// refusal says why a new node would not serve. Removing the nodes that do would then leave the queue with none.
func (a *autoscaler) refusal(ctx context.Context) (string, error) {
	state, err := a.Cluster.Option(ctx, a.Application, "default-node-state")
	if err != nil || tidy(state) == "idle" {
		return "", err
	}
	return fmt.Sprintf("each new node would wait for the node-configured action; run `juju config %s default-node-state=idle`", a.Application), nil
}

// tidy reads a word as people type it.
func tidy(word string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(word, "\ufeff")))
}

// tell says something, unless the last look has said the same.
func (a *autoscaler) tell(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !a.told[text] && !a.telling[text] {
		a.Progress.Event(text)
	}
	a.telling[text] = true
}

// round asks for a turn only if there is something to do, and then looks again, since another autoscaler
// may have done it.
func (a *autoscaler) round(ctx context.Context) error {
	turn := cluster.ScalingParams{Application: a.Application, Max: a.Max}
	if !a.announced && !a.DryRun {
		if _, err := a.Cluster.SetScaling(ctx, turn); err != nil {
			return err
		}
		a.announced = true
	}
	seen, err := a.look(ctx)
	if err != nil {
		return err
	}
	if a.DryRun || !seen.changesModel() {
		a.describe(seen)
	}
	if a.DryRun || !seen.changesModel() && seen.remembered {
		return nil
	}
	asked := a.Cluster.Now()
	turn.Holder = a.holder
	if holder, err := a.Cluster.SetScaling(ctx, turn); err != nil || holder != a.holder {
		if err == nil {
			a.tell("Waiting for another autoscaler of %s to end its turn", a.Application)
		}
		return err
	}
	if seen, err = a.look(ctx); err == nil {
		err = a.act(ctx, seen, asked.Add(report.Turn/2))
		turn.Memory = seen.encodedMemory()
	}
	// Units whose request was cut short may yet appear, so the turn must run out by itself.
	if errors.Is(err, cluster.ErrDisconnected) || ctx.Err() != nil || errors.As(err, new(endedError)) {
		return err
	}
	turn.Release = true
	_, releaseErr := a.Cluster.SetScaling(ctx, turn)
	return errors.Join(err, releaseErr)
}

// describe prints a decision that is not carried out.
func (a *autoscaler) describe(seen *sight) {
	if len(seen.failed) > 0 {
		a.tell("Would remove %s: %s", view.List(seen.failed), seen.failure)
	}
	for _, name := range seen.toForce {
		a.tell("Would remove machine %s by force: %s never served", seen.memory.Machines[name].ID, name)
	}
	if seen.Add > 0 {
		a.tell("Would add %s: %s", view.Count(seen.Add, "unit"), seen.WhyAdd)
	}
	if len(seen.Remove) > 0 {
		a.tell("Would remove %s: %s", view.List(seen.Remove), seen.WhyRemove)
	}
	if !seen.changesModel() && (a.DryRun || a.Once || a.told == nil) {
		a.tell("Nothing to change: %s has %s, and no other is needed or idle for %s", a.Application, view.Count(seen.units, "unit"), a.IdleFor)
	}
}

// act adds no unit after the deadline, by when the turn may have passed to another.
func (a *autoscaler) act(ctx context.Context, seen *sight, deadline time.Time) error {
	if len(seen.unkept) > 0 {
		a.Progress.Event(fmt.Sprintf("Adding %s to machine %s: Juju would remove a machine with its last unit", cluster.PoolApplication, strings.Join(seen.unkept, ", ")))
		if err := a.Cluster.KeepMachines(ctx, seen.unkept, a.Application); err != nil {
			return err
		}
	}
	if len(seen.failed) > 0 {
		a.Progress.Event(fmt.Sprintf("Removing %s: %s", view.List(seen.failed), seen.failure))
		if err := a.removeUnits(ctx, seen, seen.failed); err != nil {
			return err
		}
	}
	if err := a.forceMachines(ctx, seen); err != nil {
		return err
	}
	if err := a.shrink(ctx, seen); err != nil || seen.Add == 0 {
		return err
	}
	if a.Cluster.Now().After(deadline) {
		return errors.New("the controller has taken too long to answer")
	}
	a.Progress.Event(fmt.Sprintf("Adding %s: %s", view.Count(seen.Add, "unit"), seen.WhyAdd))
	added, err := a.Cluster.AddUnits(ctx, a.Application, seen.Add, seen.machines)
	for _, unit := range added {
		seen.memory.Coming[unit] = seen.now
		if len(a.Pool) == 0 {
			seen.memory.Machines[unit] = report.ScaledMachine{NeverServed: true}
		}
	}
	if err != nil {
		seen.backOff()
	}
	return err
}

// shrink is the safe removal: a unit goes only once its node is drained and has been seen empty.
func (a *autoscaler) shrink(ctx context.Context, seen *sight) error {
	if keep := seen.nodesOf(seen.Keep); len(keep) > 0 {
		a.Progress.Event(fmt.Sprintf("Keeping %s: it is needed after all", listOf(keep)))
		if err := a.Cluster.SetMaintenance(ctx, cluster.Names(keep), cluster.Maintenance{}); err != nil {
			return err
		}
	}
	going := seen.nodesOf(seen.Remove)
	if fresh := cluster.Filter(going, func(n cluster.Node) bool { return !n.Maintenance }); len(fresh) > 0 {
		a.Progress.Event(fmt.Sprintf("Draining %s: %s", listOf(fresh), seen.WhyRemove))
		if err := a.Cluster.SetMaintenance(ctx, cluster.Names(fresh), cluster.Maintenance{Drain: true, Tag: autoscaleTag}); err != nil {
			return err
		}
		var err error
		if seen.Snapshot, err = a.observe(ctx, nil); err != nil {
			return err
		}
	}
	empty := cluster.Filter(seen.nodesOf(seen.Remove), func(n cluster.Node) bool { return n.Cleared() && n.Tag == autoscaleTag && n.Holder != "operator" })
	if len(empty) == 0 {
		return nil
	}
	a.Progress.Event(fmt.Sprintf("Removing %s: no job is left on %s", view.List(cluster.UnitNames(empty)), listOf(empty)))
	return a.removeUnits(ctx, seen, cluster.UnitNames(empty))
}
