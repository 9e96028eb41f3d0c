// Package slurmctld is the controller charm. Each subject, such as failover or the nodes, has a package under
// internal. This package only connects them: observe.go has each read its facts, and pass.go has each decide.
package slurmctld

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/status"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
)

// Config is the charm's options.
type Config = config.Options

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

// Reconcile makes a pass, and another for as long as the last has left something new to observe. On a unit
// that is being removed, it does not return while that would lose the queue.
func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	clock := unit.Host().Clock
	start := clock.Now()
	removal.TakeMachine(ctx, unit)
	var earlier progress
	var waiting wait
	for {
		p := decidePass(observeHook(ctx, unit, earlier))
		if p.plan.Hold != "" {
			waiting.round(ctx, unit, p)
			if err := (hold.Record{}).Pause(ctx, clock, start); err != nil {
				return juju.Result{}, err
			}
			continue
		}
		outcome := p.apply(ctx, unit, p.plan)
		if !outcome.Again || earlier.pass.IsLast() {
			return p.conclude(ctx, unit, outcome, start), ctx.Err()
		}
		earlier = earlier.after(p, outcome)
	}
}

// wait is what one round of a hold leaves to the next.
type wait struct {
	steps []step.Description
	err   error
}

// round shows what the unit waits for, and takes the pass's steps.
func (w *wait) round(ctx context.Context, unit *juju.Unit, p *pass) {
	hold.Show(ctx, unit, status.OfHold(p.plan.Hold, w.err))
	steps := p.plan.Describe()
	p.plan.Repeats = slices.Equal(steps, w.steps)
	w.steps = steps
	outcome := p.apply(ctx, unit, p.plan)
	w.err = outcome.Err
}

// progress is what the earlier passes of a hook have done. The zero value is for the first pass.
type progress struct {
	pass step.Pass
	// last is what the pass just before has read.
	last       *facts
	problems   []error
	loads      config.Loads
	moveFailed bool
}

func (earlier progress) after(p *pass, outcome step.Outcome) progress {
	move, triedToMove := step.Find[*failover.MoveState](p.plan.Steps)
	return progress{
		pass:       earlier.pass + 1,
		last:       p.observed,
		problems:   slices.Concat(earlier.problems, outcome.Problems),
		loads:      earlier.loads.After(p.plan),
		moveFailed: earlier.moveFailed || triedToMove && move.Failed,
	}
}
