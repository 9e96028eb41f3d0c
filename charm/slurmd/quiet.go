package slurmd

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
)

// fate is what Juju says will become of the controller.
type fate int

const (
	// controllerStays also stands for not knowing.
	controllerStays fate = iota
	controllerLeaves
	// controllerUnseen means that it has gone, or only that the relation has.
	controllerUnseen
)

func (w *worker) controllerFate(ctx context.Context) fate {
	goal, err := w.unit.RefreshGoalState(ctx)
	if err != nil {
		return controllerStays
	}
	units := goal.Endpoints[daemon.Endpoint].Units
	for _, state := range units {
		if !state.Dying() {
			return controllerStays
		}
	}
	if len(units) > 0 {
		return controllerLeaves
	}
	if allocated, _ := allocatedFile.Load(w.unit.Host()); allocated && len(goal.Endpoints[daemon.Endpoint].Apps) == 0 {
		return controllerStays
	}
	return controllerUnseen
}

// quietWait decides, while Slurm does not answer, when the machine has been quiet for long enough.
type quietWait struct {
	since time.Time
	// fate is what Juju last said, if asked is set.
	fate  fate
	asked bool
	// foreseen is set once Juju has been asked while Slurm still answered.
	foreseen bool
}

// answered starts the wait afresh after an answer from Slurm. The first time that it shows jobs, Juju is
// asked whether the controller is leaving too. Later that could not be told: in destroy-model the
// controller vanishes from goal-state before a request to Slurm has timed out.
func (q *quietWait) answered(ctx context.Context, level workLevel, ask func(context.Context) fate) {
	leaves := q.fate == controllerLeaves || level != idle && !q.foreseen && ask(ctx) == controllerLeaves
	*q = quietWait{foreseen: q.foreseen || level != idle}
	if leaves {
		q.fate = controllerLeaves
	}
}

// learn asks Juju sparingly, since goal-state is dear: once while jobs run, to catch a controller
// that is leaving before it has gone, and then only while the answer matters.
func (q *quietWait) learn(ctx context.Context, level workLevel, ask func(context.Context) fate) {
	if q.fate != controllerLeaves && (level == reporting || level == unvouched || level == working && !q.asked) {
		q.fate, q.asked = ask(ctx), true
	}
}

func (q *quietWait) over(now time.Time, level workLevel) bool {
	// A slurmstepd holds its job's result. Without it, a controller that returns would run the job again.
	// And only slurmctld knows whether a node that shows no job is part of one.
	if level == working || level != idle && q.fate == controllerStays {
		q.since = time.Time{}
		return false
	}
	if q.since.IsZero() {
		q.since = now
	}
	if level == reporting && q.fate == controllerUnseen {
		return now.Sub(q.since) >= reportPatience
	}
	return now.Sub(q.since) >= idlePatience
}
