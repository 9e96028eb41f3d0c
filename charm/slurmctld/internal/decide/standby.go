package decide

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
)

// primaryIsGone asks goal-state, since a removed peer can linger in relation-list.
func primaryIsGone(w *pass.World) bool {
	_, listed := w.Model.Goal.Units[w.Primary()]
	return w.Model.GoalErr == nil && !listed
}

// primaryIsLeaving reports a primary that will not carry the cluster on, so that a standby may restore its backup.
func primaryIsLeaving(w *pass.World) bool {
	return primaryIsGone(w) || w.Model.Goal.Units[w.Primary()].Dying() || w.Peers.PrimaryData.Stopped
}

// primaryHasMadeWay reports a primary that has stopped for good on a state that needs a promotion. It may still
// hold its machine, for work that needs a controller to end. A unit deletes its report once it has removed slurmctld.
func primaryHasMadeWay(w *pass.World) bool {
	f := &w.Failover
	reports := slices.ContainsFunc(f.Shared.Reports, func(report pass.Report) bool { return report.Unit == w.Primary() })
	return f.Joined() && f.Shared.Err == nil && restoreNeedsPromotion(w) && w.Model.Goal.Units[w.Primary()].Dying() && !reports
}

// stays reports a controller unit that goal-state shows, and does not show going.
func stays(w *pass.World, unit string) bool {
	goal, listed := w.Model.Goal.Units[unit]
	return listed && !goal.Dying()
}

// standBy decides the pass of a unit that is not the primary. If it can read the primary's shared
// directory, it runs a backup slurmctld.
func standBy(w *pass.World, d *pass.Decision) {
	f, known := &w.Failover, readCompute(w).state
	d.Publish = append(d.Publish, pass.SetState{Why: "this unit may come to look after the cluster", State: known})
	// No hook tells when goal-state stops listing a relation that has ended.
	d.Watches = len(known.KnownApps) > len(w.Model.Compute)
	switch {
	case f.Joined() && w.Peers.Directory != f.Place.Directory && w.Peers.Term > f.Place.Term:
		d.Steps, d.Again = append(d.Steps, pass.StopDaemon{Why: "the state has moved", Place: pass.Place{Self: f.Place.Self}}), true
	case !f.Joined() && w.Peers.Directory == "":
		d.Problems = append(d.Problems, withoutStorage(w))
		announced := pass.PeerUnit{Version: pass.PeerVersion, RestoredState: w.Disk.RestoredState}
		d.Publish = append(d.Publish, pass.Announce{Why: "the primary leaves only once another unit has its state", Data: announced})
		// Juju 4 fires no hook when the primary begins to leave, and may fire none when it has gone.
		d.Watches = true
	case f.Shared.Err != nil:
		d.Problems, d.Waiting = append(d.Problems, juju.Blocked("cannot be a backup controller: %v", f.Shared.Err)), true
	case w.Disk.Err != nil:
		d.Err = w.Disk.Err
	default:
		beBackup(w, d)
	}
}

func withoutStorage(w *pass.World) juju.Status {
	const standing = "standing by; %s is the primary controller; "
	hasState := w.Disk.RestoredState != ""
	switch {
	case primaryIsGone(w) && hasState:
		return juju.Blocked("the primary controller %s is gone, and this unit has restored a backup; once it is the leader, run the promote action", w.Primary())
	case primaryIsGone(w):
		return juju.Blocked("the primary controller %s is gone; restore its state on the leader and run the promote action", w.Primary())
	case primaryIsLeaving(w) && hasState:
		return juju.Blocked("this unit has restored a backup; do as the status of %s says, and then run the promote action", w.Primary())
	case primaryIsLeaving(w):
		return juju.Blocked("the primary controller %s is leaving; restore its last backup on this unit", w.Primary())
	case w.Model.GoalErr != nil:
		return juju.Waiting("standing by; cannot tell whether the primary controller %s is there: %v", w.Primary(), w.Model.GoalErr)
	case w.Failover.Wanted != "":
		return juju.Waiting(standing+"failover begins once it has moved its state to the shared storage", w.Primary())
	}
	return juju.Active(standing+"for failover, integrate a filesystem-client or set state-directory", w.Primary())
}

func beBackup(w *pass.World, d *pass.Decision) {
	f, self := &w.Failover, w.Disk.Controller.Host
	place := f.Place
	if place.Self = self; !f.Joined() {
		place = pass.Place{Directory: w.Peers.Directory, Term: w.Peers.Term, Self: self}
		// The storage may show that this unit is the one in control.
		d.Again = true
	}
	d.Steps = append(d.Steps, pass.TakePlace{Why: "this unit can read the primary's state", Place: place})
	if f.Joined() {
		d.Steps = append(d.Steps, pass.StandBy{Why: "its slurmctld takes over if the primary's stops", Key: w.Disk.KeyFile})
	}
	// The announcement tells the primary to look at this unit's report.
	announced := pass.PeerUnit{Version: pass.PeerVersion, Address: self.Address, SlurmVersion: self.SlurmVersion, Keys: w.Keys.Auth.State()}
	d.Publish = append(d.Publish, pass.OpenPort{Why: "slurmctld listens on it"}, pass.Announce{Why: "the primary lists this unit as a backup", Data: announced})

	status, listed := juju.Active("backup controller; %s is in control", w.Primary()), f.Shared.Published.Files.Index(self) >= 0
	switch problem := cmp.Or(f.Problem, whyNotReady(w, self.Unit, true)); {
	case primaryIsGone(w) && (!listed || restoreNeedsPromotion(w)):
		status = juju.Blocked("the primary controller %s is gone; its state is on the shared storage, so run the promote action on the leader", w.Primary())
	case primaryHasMadeWay(w):
		status = juju.Blocked("the primary controller %s has stopped; its state is on the shared storage, so run the promote action", w.Primary())
	case f.Problem != "":
		status = juju.Blocked("cannot be a backup controller: %s", f.Problem)
	case !listed:
		status = juju.Waiting("waiting for %s to add this unit as a backup controller", w.Primary())
	case problem != "":
		status = juju.Waiting("backup controller, not ready: %s", problem)
	}
	d.Problems, d.Waiting, d.Watches = append(d.Problems, status), status.Kind != juju.StatusActive, true
}

// followControl has the leader record which unit has taken control, or where the state has moved.
// It returns what that unit has announced.
func followControl(w *pass.World, d *pass.Decision, announced pass.PeerUnit) pass.PeerUnit {
	unit, latest := w.Peers.Primary, announced
	if w.IsPrimary() && announced.Term == termOf(w) {
		unit = w.Unit.Name
	}
	if w.Peers.LatestData.Term > latest.Term {
		unit, latest = w.Peers.Latest, w.Peers.LatestData
	}
	switch {
	case w.Unit.Leader && latest.Term > w.Peers.Term:
		named := pass.PeerApp{Primary: unit, Term: latest.Term, Directory: latest.Directory}
		d.Publish = append(d.Publish, pass.NamePrimary{Why: "control or the state has moved", PeerApp: named})
	case latest.Term < w.Peers.Term:
		// The unit that the peer data names has lost control, and now speaks as a backup.
		return pass.PeerUnit{}
	}
	return latest
}
