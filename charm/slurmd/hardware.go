package slurmd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/lib/juju"
)

// define detects the hardware, and notes in the unit's state what the node is defined from.
func (w *worker) define(ctx context.Context) (defined decide.Definition, err error) {
	found, err := observe.Hardware(ctx, w.unit.Host())
	if err != nil {
		return defined, err
	}
	if defined, w.state.Accepted, err = decide.Define(found, w.state.Accepted); defined.Lost != "" {
		// A driver may only be late, so the next pass looks again.
		w.note(observe.ForgetHardware(w.unit.Host()))
	}
	if err == nil && len(defined.Params) == 0 {
		// The definition that the unit last published stays.
		err = w.lostHardware(defined.Lost)
	}
	return defined, err
}

func (w *worker) lostHardware(what string) error {
	return daemon.Watch(juju.Blocked("this machine has lost %s; repair it, or run `juju run %s node-configured` to accept that", what, w.unit.Name()))
}
