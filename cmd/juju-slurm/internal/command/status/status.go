package status

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

const watchInterval = 5 * time.Second

type status struct {
	*command.Call
	cluster    *cluster.Cluster
	targets    []string
	watch, all bool
}

func (s *status) run(ctx context.Context) error {
	first, err := s.read(ctx)
	switch {
	case errors.Is(err, cluster.ErrReadOnly):
		return s.showUnits(ctx)
	case err != nil:
		return err
	}
	err = s.show(first.Lines(s.Stdout), first.Document())
	if err != nil || !s.watch {
		return err
	}
	err = s.keepWatching(ctx)
	if ctx.Err() != nil {
		return nil // Ctrl-C is how a watch ends.
	}
	return err
}

// read returns the status, along with an error if a target is unknown.
func (s *status) read(ctx context.Context) (view.Status, error) {
	snapshot, err := s.cluster.Observe(ctx, nil)
	if err != nil {
		return view.Status{}, err
	}
	current := view.Status{Snapshot: snapshot, Nodes: snapshot.Nodes, Now: s.cluster.Now(), All: s.all}
	if len(s.targets) == 0 {
		return current, nil
	}
	selection, err := snapshot.Select(s.targets)
	current.Nodes = selection.Nodes
	if err != nil {
		return current, err
	}
	return current, snapshot.UnknownError(selection.Unknown)
}

// keepWatching outlasts a controller that cannot answer, and targets that leave the cluster.
func (s *status) keepWatching(ctx context.Context) error {
	if err := s.cluster.Sleep(ctx, watchInterval); err != nil {
		return err
	}
	return s.cluster.PollEvery(ctx, watchInterval, func() (bool, error) {
		current, err := s.read(ctx)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.Is(err, cluster.ErrUnavailable):
			s.Progress.Waiting("Trying again: " + err.Error())
			return false, nil
		case current.Snapshot == nil:
			return false, err
		}
		return false, s.show(current.Lines(s.Stdout), current.Document())
	})
}

// showUnits is the status for a user with read access.
func (s *status) showUnits(ctx context.Context) error {
	err := s.cluster.PollEvery(ctx, watchInterval, func() (bool, error) {
		controller, compute, err := s.cluster.Units(ctx)
		if err != nil {
			return false, err
		}
		units, err := view.NewUnits(s.cluster.Name(), controller, compute, s.targets)
		if err != nil {
			return false, err
		}
		return !s.watch, s.show(units.Lines(s.Stdout), units)
	})
	if s.watch && ctx.Err() != nil {
		return nil
	}
	return err
}

// show prints one status. A watch redraws a terminal, and separates YAML documents.
func (s *status) show(lines []string, document any) error {
	if !s.watch {
		return s.Show(lines, document)
	}
	s.Progress.Clear()
	if s.Format == view.Tabular {
		s.Stdout.Redraw(lines)
		return nil
	}
	if s.Format == view.YAML {
		s.Stdout.Print("---")
	}
	return s.Show(nil, document)
}
