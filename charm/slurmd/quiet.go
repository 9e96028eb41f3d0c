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
	if len(units) == 0 {
		return controllerUnseen
	}
	return controllerLeaves
}

// quietWait decides, while Slurm does not answer, when the machine has been quiet for long enough.
type quietWait struct {
	since time.Time
	// seenLeaving is kept, since a controller that has gone looks like a relation that has.
	seenLeaving bool
}

func (q *quietWait) over(now time.Time, level workLevel, controller fate) bool {
	q.seenLeaving = controller == controllerLeaves || q.seenLeaving && controller == controllerUnseen
	// A slurmstepd holds its job's result. Without it, a controller that returns would run the job again.
	if level == working || level == reporting && controller == controllerStays {
		q.since = time.Time{}
		return false
	}
	if q.since.IsZero() {
		q.since = now
	}
	if level == reporting && !q.seenLeaving {
		return now.Sub(q.since) >= reportPatience
	}
	return now.Sub(q.since) >= idlePatience
}
