package decide

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
)

// wantsToMove reports that the state should lie elsewhere, and can. A unit that is being removed loses
// its mount relation first, and must not take the state to its own disk for that.
func wantsToMove(w *pass.World) bool {
	f := &w.Failover
	return f.Wanted != f.Place.Directory && f.WantedErr == nil && w.Model.GoalErr == nil && !w.Model.Dying
}

// moveState decides whether this pass moves the state, in place of loading any files.
func moveState(w *pass.World, d *pass.Decision, c *cluster) bool {
	f := &w.Failover
	if !wantsToMove(w) || w.Earlier.MoveFailed {
		return false
	}
	d.Waiting = true
	switch {
	case w.Slurm.Known && len(c.plan.Steps) > 0 && w.Earlier.Passes < commandPasses, w.Earlier.Passes >= pass.MaxPerHook-2:
		// The commands come first, and a later pass of the same hook must be left to start slurmctld again.
		return false
	case len(w.Disk.Conf.Files.Entries()) > 1 || w.Slurm.Known && w.Slurm.Loaded != w.Disk.Conf.Files.IDs():
		// A backup that is still listed could take over on the old copy.
		return false
	case f.Joined() && (w.Peers.Primary != w.Unit.Name || w.Peers.Term < f.Shared.Control.Term):
		// Without the shared storage, only the peer data says who has the state.
		return false
	case !w.Slurm.Known && w.Slurm.Running:
		return false
	}
	place := pass.Place{Directory: f.Wanted, Term: nextTerm(w), Former: conffile.StateDir(f.Place.Directory), Self: w.Disk.Controller.Host}
	d.Steps, d.Again = append(d.Steps, pass.MoveState{Why: "the model asks for it", Place: place, Partitions: w.Slurm.Partitions}), true
	return true
}

func nextTerm(w *pass.World) int {
	return max(w.Peers.Term, w.Failover.Place.Term, w.Failover.Shared.Control.Term) + 1
}

// keepPlace has the primary run the guard for as long as its state is shared, and tidy up after a move.
func keepPlace(w *pass.World, d *pass.Decision) {
	place := w.Failover.Place
	if !w.IsPrimary() || !w.Failover.Joined() && place.Former == "" {
		return
	}
	place.Self = w.Disk.Controller.Host
	d.Steps = append(d.Steps, pass.TakePlace{Why: "the guard runs for as long as the state is shared", Place: place})
	if place.Former != "" && w.Slurm.Known {
		d.Publish = append(d.Publish, pass.DeleteFormer{Why: "slurmctld runs from the new copy", Place: place})
	}
}

// whyNoStorage returns why the primary must leave Slurm and the state alone, if it must.
func whyNoStorage(w *pass.World) error {
	switch f := &w.Failover; {
	case f.Place.Retired && w.Retirement.Heir != "":
		return juju.Blocked("%s has restored the last backup; remove this unit", w.Retirement.Heir)
	case f.Place.Retired:
		return juju.Blocked("slurmctld was stopped for its last backup; restore that on the unit that takes over, or here to start it again")
	case f.Joined() && f.Shared.Err != nil:
		return juju.Blocked("%v; nothing changes until it is back", f.Shared.Err)
	case f.Problem != "":
		return juju.Blocked("%s; nothing changes until that is put right", f.Problem)
	}
	return nil
}

// termOf returns the term in which this unit is the primary.
func termOf(w *pass.World) int {
	if w.Failover.Joined() {
		return w.Failover.Shared.Control.Term
	}
	return max(w.Peers.Term, w.Failover.Place.Term)
}
