// Package slurmctld is the controller charm. A pass is four steps, each a package under internal:
// observe, decide, apply and present.
package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/apply"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/present"
	"github.com/muster-hpc/muster/lib/juju"
)

// Config is the charm's options.
type Config = pass.Options

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

// Reconcile makes a pass, and another for as long as the last has left something new to observe.
func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	observer := observe.New(unit)
	for earlier := (pass.Earlier{}); ; {
		world := observer.World(ctx, earlier, nil)
		decision := decide.Pass(world)
		outcome := apply.Decision(ctx, unit, decision)
		if earlier = earlier.After(outcome); !outcome.Again || earlier.Passes == pass.MaxPerHook {
			return present.Result(world, decision, outcome), ctx.Err()
		}
	}
}
