package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// Pauses returns the pauses between the checks of a wait. Each check runs an action, of which Juju keeps a
// record, so the checks grow rarer.
func Pauses() *cluster.Backoff {
	return &cluster.Backoff{First: 2 * time.Second, Max: 30 * time.Second, Factor: 1.25}
}

// Procedure is an operation that is under way.
type Procedure interface {
	// Watched returns the nodes whose jobs the next snapshot must list.
	Watched() []string
	// Advance does what can be done now, and says what is left to wait for: nothing once it has finished.
	Advance(ctx context.Context, snapshot *cluster.Snapshot) (waits []string, err error)
}

// Follow advances a procedure until it has finished. It waits for a controller that cannot answer.
func (s Session) Follow(ctx context.Context, procedure Procedure) error {
	defer s.Progress.Clear()
	pauses := Pauses()
	return s.Cluster.Poll(ctx, pauses, func() (bool, error) {
		waits, err := s.Advance(ctx, procedure)
		waiting := "Waiting for " + strings.Join(waits, "; ")
		switch {
		case errors.Is(err, cluster.ErrUnavailable):
			waiting = "Trying again: " + err.Error()
		case err != nil:
			return false, err
		case len(waits) == 0:
			return true, nil
		}
		changed := s.Progress.Waiting(waiting)
		if changed {
			pauses.Reset()
		}
		return false, nil
	})
}

// Advance advances a procedure once, from a new snapshot.
func (s Session) Advance(ctx context.Context, procedure Procedure) (waits []string, err error) {
	snapshot, err := s.Cluster.ObserveSlurm(ctx, procedure.Watched())
	if err != nil {
		return nil, err
	}
	return procedure.Advance(ctx, snapshot)
}

// Await observes the cluster until waitsFor finds nothing to wait for, and returns that snapshot. Each snapshot
// lists the jobs of the watched nodes.
func (s Session) Await(ctx context.Context, watched []string, waitsFor func(*cluster.Snapshot) []string) (*cluster.Snapshot, error) {
	procedure := &wait{watched: watched, waitsFor: waitsFor}
	err := s.Follow(ctx, procedure)
	return procedure.latest, err
}

// AwaitSnapshot waits until the controller and Slurm answer, as after a restart.
func (s Session) AwaitSnapshot(ctx context.Context) (*cluster.Snapshot, error) {
	return s.Await(ctx, nil, func(*cluster.Snapshot) []string { return nil })
}

// wait is a procedure that changes nothing.
type wait struct {
	watched  []string
	waitsFor func(*cluster.Snapshot) []string
	latest   *cluster.Snapshot
}

func (w *wait) Watched() []string { return w.watched }

func (w *wait) Advance(_ context.Context, snapshot *cluster.Snapshot) ([]string, error) {
	w.latest = snapshot
	return w.waitsFor(snapshot), nil
}
