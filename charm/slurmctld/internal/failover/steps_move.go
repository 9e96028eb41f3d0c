package failover

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// MoveState stops slurmctld, copies the state to Place, verifies the copy, and switches to it.
//
// The switch is one write, so a kill at any point leaves one whole copy in force. Stopping slurmctld also
// disables it, so not even a reboot starts it before the next pass has written its files.
type MoveState struct {
	Place state.Place
	// Partitions is what the pass has read. The move is left out if an operator has changed one since.
	Partitions []slurm.Partition

	// Failed is set by Do if the state could not be moved, and is where it was.
	Failed bool
}

func (s *MoveState) Describe() step.Description {
	return step.Change("stop slurmctld and move its state to "+conffile.StateDir(s.Place.Directory), "the model asks for it")
}

func (s *MoveState) Do(ctx context.Context, env *step.Env) error {
	if len(s.Partitions) > 0 {
		stale, err := live.IsStale(ctx, env, s.Partitions, membership.Dropped{})
		if stale || err != nil {
			return err
		}
	}
	control := state.Control{Unit: env.Unit.Name(), Term: s.Place.Term}
	to := state.Open(env.Host, state.Location{Directory: s.Place.Directory, Control: control})
	if err := copyState(ctx, env, to); err != nil {
		env.Note(juju.Blocked("cannot move the state to %s: %v; it stays where it is", to.Dir(), err))
		s.Failed = true
		return nil
	}
	env.Unit.Log().Info("moved the state", "from", env.Store.Dir(), "to", to.Dir())
	return state.PlaceFile.Save(env.Host, s.Place)
}

func copyState(ctx context.Context, env *step.Env, to state.Store) error {
	owner, err := machine.SlurmUser(ctx, env.Host)
	if err != nil {
		return err
	}
	// A target that cannot take the state must not cost a stop of slurmctld at every try.
	if err := env.Store.Prepare(ctx, to, owner); err != nil {
		return err
	}
	if err := env.Store.StopSaved(ctx); err != nil {
		return err
	}
	if err := env.Store.PreventTakeover(); err != nil {
		return err
	}
	return env.Store.CopyTo(ctx, to, owner)
}

// DeleteFormer deletes the copy that a move has left behind.
type DeleteFormer struct{ Place state.Place }

func (s DeleteFormer) Describe() step.Description {
	return step.Change("delete the old state in "+s.Place.Former, "slurmctld runs from the new copy")
}

func (s DeleteFormer) Do(ctx context.Context, env *step.Env) error {
	owner, err := machine.SlurmUser(ctx, env.Host)
	if err != nil {
		return err
	}
	var former state.Location
	if s.Place.Former != paths.StateSaveLocation {
		former.Directory = s.Place.Former
	}
	if err := state.Open(env.Host, former).Delete(owner); err != nil {
		env.Unit.Log().Warn("cannot delete the former copy of the state", "directory", s.Place.Former, "cause", err)
	}
	s.Place.Former = ""
	return state.PlaceFile.Save(env.Host, s.Place)
}
