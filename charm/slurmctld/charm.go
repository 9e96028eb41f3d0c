// Package slurmctld is the controller charm. A pass is four steps, each a package under internal:
// observe, decide, apply and present.
package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/apply"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/present"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/juju"
)

// Config is the charm's options.
type Config = pass.Options

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

// Reconcile makes a pass, and another for as long as the last has left something new to observe. On a unit
// that is being removed, it does not return while that would lose the queue.
func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	observer, start := observe.New(unit), unit.Host().Clock.Now()
	keepMachine(ctx, unit)
	forgetNamesake(ctx, unit)
	var holdErr error
	for earlier := (pass.Earlier{}); ; {
		world := observer.World(ctx, earlier, nil)
		decision := decide.Pass(world)
		if decision.Hold != "" {
			hold.Show(ctx, unit, present.Hold(decision, holdErr))
		}
		outcome := apply.Decision(ctx, unit, decision)
		if decision.Hold != "" {
			holdErr = outcome.Err
			if err := (hold.Record{}).Pause(ctx, unit.Host().Clock, start); err != nil {
				return juju.Result{}, err
			}
		} else if earlier = earlier.After(outcome); !outcome.Again || earlier.Passes == pass.MaxPerHook {
			result := present.Result(world, decision, outcome)
			apply.Figures(unit, present.Figures(world, decision, result, start, unit.Host().Clock.Now()))
			apply.Problem(ctx, unit, present.Problem(result))
			return present.NeverBlocked(world, result), ctx.Err()
		}
	}
}

func forgetNamesake(ctx context.Context, unit *juju.Unit) {
	self := pass.Unit{ModelUUID: unit.ModelUUID(), Name: unit.Name()}
	if err := state.ForgetNamesake(unit.Host(), self.Name, self.Instance()); err != nil {
		unit.Log().WarnContext(ctx, "cannot delete the records of an earlier unit", "cause", err)
	}
}

// keepMachine tells the compute and login units on this machine that this unit will hold it for their jobs.
func keepMachine(ctx context.Context, unit *juju.Unit) {
	if leaving, _ := unit.TearingDown(ctx); leaving {
		return
	}
	if err := hold.KeepAsController(unit); err != nil {
		unit.Log().WarnContext(ctx, "cannot record that this unit keeps the machine", "cause", err)
	}
}
