package failover

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// WantsToMove reports that the state should lie elsewhere, and can. A unit that is being removed loses
// its mount relation first, and must not take the state to its own disk for that.
func (f Facts) WantsToMove() bool {
	return f.Target.Directory != f.Storage.Place.Directory && f.Target.Err == nil && f.Goal.Err == nil && !f.Goal.Dying
}

// MoveFacts is what only a move goes by.
type MoveFacts struct {
	Pass  step.Pass
	Slurm *live.Slurm
	// HasCommands is set if the pass gives Slurm commands.
	HasCommands bool
	// Failed is set if an earlier pass of this hook could not move the state.
	Failed bool
}

// Move decides whether this pass moves the state. A pass that does loads no files.
func Move(f Facts, m MoveFacts) (plan step.Plan, moves bool) {
	if !f.WantsToMove() || m.Failed {
		return plan, false
	}
	plan.Poll = true
	if mustWaitToMove(f, m) {
		return plan, false
	}
	place := state.Place{Directory: f.Target.Directory, Term: f.NextTerm(), Former: conffile.StateDir(f.Storage.Place.Directory), Self: f.Self.Host}
	plan.Do(&MoveState{Place: place, Partitions: m.Slurm.Partitions})
	plan.Again = true
	return plan, true
}

func mustWaitToMove(f Facts, m MoveFacts) bool {
	switch {
	case m.Slurm.Known && m.HasCommands && m.Pass.CommandsComeFirst():
		return true
	case m.Pass.Left() < 2:
		// One more pass must start slurmctld, and the last pass of a hook starts nothing.
		return true
	case len(f.Files.Entries()) > 1 || m.Slurm.Known && m.Slurm.Loaded != f.Files.IDs():
		// A standby that is still listed could take over on the old copy.
		return true
	case f.Storage.IsShared() && (f.Peers.Primary != f.Unit.Name || f.Peers.Term < f.Storage.Shared.Control.Term):
		// Once the shared storage is left, only the peer data says who has the state.
		return true
	}
	// A slurmctld that runs and does not answer cannot be asked to save.
	return !m.Slurm.Known && m.Slurm.Running
}
