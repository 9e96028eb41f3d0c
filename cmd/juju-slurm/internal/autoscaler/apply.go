package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

// describe logs a decision that is not carried out.
func (a *Autoscaler) describe(seen *observation) {
	if len(seen.failed) > 0 {
		a.logOnce("Would remove %s: %s", words.Names(seen.failed), seen.failure)
	}
	for _, name := range seen.toForce {
		a.logOnce("Would remove machine %s by force: %s never served", seen.memory.Machines[name].ID, name)
	}
	if seen.Add > 0 {
		a.logOnce("Would add %s: %s", words.Count(seen.Add, "unit"), seen.WhyAdd)
	}
	if len(seen.Remove) > 0 {
		a.logOnce("Would remove %s: %s", words.Names(seen.Remove), seen.WhyRemove)
	}
	if !seen.changesModel() && (a.DryRun || a.Once || a.loggedLastRound == nil) {
		a.logOnce("Nothing to change: %s has %s, and no other is needed or idle for %s", a.Application, words.Count(seen.units, "unit"), a.IdleFor)
	}
}

// apply carries a decision out. It adds no unit after the deadline, by when another autoscaler may hold the lease.
func (a *Autoscaler) apply(ctx context.Context, seen *observation, deadline time.Time) error {
	if len(seen.unprotected) > 0 {
		a.log(fmt.Sprintf("Adding %s to machine %s: Juju would remove a machine with its last unit", cluster.PoolApplication, strings.Join(seen.unprotected, ", ")))
		if err := a.cluster.KeepMachines(ctx, seen.unprotected, a.Application); err != nil {
			return err
		}
	}
	if len(seen.failed) > 0 {
		a.log(fmt.Sprintf("Removing %s: %s", words.Names(seen.failed), seen.failure))
		if err := a.removeUnits(ctx, seen, seen.failed); err != nil {
			return err
		}
	}
	if err := a.forceMachines(ctx, seen); err != nil {
		return err
	}
	if err := a.shrink(ctx, seen); err != nil {
		return err
	}
	return a.grow(ctx, seen, deadline)
}

func (a *Autoscaler) grow(ctx context.Context, seen *observation, deadline time.Time) error {
	if seen.Add == 0 {
		return nil
	}
	if a.cluster.Now().After(deadline) {
		return errors.New("the controller has taken too long to answer")
	}
	a.log(fmt.Sprintf("Adding %s: %s", words.Count(seen.Add, "unit"), seen.WhyAdd))
	added, err := a.cluster.AddUnits(ctx, a.Application, seen.Add, seen.machines)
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
func (a *Autoscaler) shrink(ctx context.Context, seen *observation) error {
	if keep := seen.nodesOf(seen.Keep); len(keep) > 0 {
		a.log(fmt.Sprintf("Keeping %s: it is needed after all", cluster.List(keep)))
		if err := a.cluster.SetMaintenance(ctx, cluster.Names(keep), cluster.Maintenance{}); err != nil {
			return err
		}
	}
	going := seen.nodesOf(seen.Remove)
	if fresh := cluster.Filter(going, func(n cluster.Node) bool { return !n.Maintenance }); len(fresh) > 0 {
		a.log(fmt.Sprintf("Draining %s: %s", cluster.List(fresh), seen.WhyRemove))
		if err := a.cluster.SetMaintenance(ctx, cluster.Names(fresh), cluster.Maintenance{Drain: true, Tag: tag.Autoscale}); err != nil {
			return err
		}
		drained, err := a.cluster.ObserveSlurm(ctx, nil)
		if err != nil {
			return err
		}
		seen.Snapshot = drained
	}
	empty := cluster.Filter(seen.nodesOf(seen.Remove), func(n cluster.Node) bool { return n.Cleared() && n.Tag == tag.Autoscale && !n.HeldByOperator() })
	if len(empty) == 0 {
		return nil
	}
	a.log(fmt.Sprintf("Removing %s: no job is left on %s", words.Names(cluster.UnitNames(empty)), cluster.List(empty)))
	return a.removeUnits(ctx, seen, cluster.UnitNames(empty))
}
