package failover

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// NameFirstPrimary has the leader name a primary if there is none, and bring older peer data up to date.
func NameFirstPrimary(f Facts) step.Plan {
	var name peers.NamePrimary
	switch {
	case f.Peers.Primary == "" && f.Goal.Err != nil:
		return step.Refuse(juju.Waiting("cannot choose the primary controller yet: %v", f.Goal.Err))
	case f.Peers.Primary == "":
		oldest := slices.MinFunc(append(f.Goal.StayingControllers(), f.Unit.Name), hostlist.Compare)
		name = peers.NamePrimary{Why: "there is no primary yet, and it is the oldest unit", App: peers.App{Primary: oldest}}
	case f.Peers.Version < peers.Version:
		name = peers.NamePrimary{Why: "an older charm must not take the cluster over again", App: f.Peers.App}
	default:
		return step.Plan{}
	}
	return step.Plan{Steps: []step.Step{name}, Again: true}
}

// Announcement returns what the primary says of itself, apart from its keys. listed is the controllers in its slurm.conf.
func Announcement(f Facts, listed conffile.Controller, slurmVersion string) peers.Announcement {
	announced := peers.Announcement{
		Version:      peers.Version,
		Address:      listed.Address,
		Hostname:     listed.Hostname,
		SlurmVersion: slurmVersion,
		Term:         f.Term(),
		Directory:    f.Storage.Place.Directory,
		Standbys:     listed.Standbys,
	}
	if listed.LoginAddress != listed.Address {
		announced.LoginAddress = listed.LoginAddress
	}
	return announced
}

// KeepPlace has the primary run the guard for as long as its state is shared, and tidy up after a move or a last backup.
func KeepPlace(f Facts, slurmAnswers bool) step.Plan {
	var plan step.Plan
	place := f.Storage.Place
	if f.IsPrimary() && (f.Storage.IsShared() || place.Former != "") {
		place.Self = f.Self.Host
		plan.Do(service.TakePlace{Why: "the guard runs for as long as the state is shared", Place: place})
		if place.Former != "" && slurmAnswers {
			plan.Finally(DeleteFormer{Place: place})
		}
	}
	if place.StoppedForGood {
		stopped := f.Peers.FromPrimary
		stopped.Stopped = true
		plan.Finally(peers.Announce{Why: "a standby may now restore the last backup", Data: stopped})
	}
	return plan
}

// FollowControl has the leader record which unit has taken control, or where the state has moved, and ask for
// the shared storage. known is the primary's announcement as this pass knows it. The result is that of the unit in control.
func FollowControl(f Facts, known peers.Announcement) (peers.Announcement, step.Plan) {
	var plan step.Plan
	unit, latest := latestAnnouncement(f, known)
	switch {
	case f.Unit.Leader && latest.Term > f.Peers.Term:
		named := peers.App{Primary: unit, Term: latest.Term, Directory: latest.Directory}
		plan.Finally(peers.NamePrimary{Why: "control or the state has moved", App: named})
	case latest.Term < f.Peers.Term:
		// The unit that the peer data names has lost control, and now speaks as a standby.
		latest = peers.Announcement{}
	}
	if f.Unit.Leader && f.Target.HasMount {
		plan.Finally(RequestMount{})
	}
	return latest, plan
}

// latestAnnouncement finds the unit with the highest term.
func latestAnnouncement(f Facts, known peers.Announcement) (unit string, latest peers.Announcement) {
	unit = f.Peers.Primary
	if f.IsPrimary() && known.Term == f.Term() {
		unit = f.Unit.Name
	}
	// Without shared storage, only the promote action changes the primary.
	if !f.Storage.IsShared() && f.Peers.Directory == "" && f.Target.Directory == "" {
		return unit, known
	}
	latest = known
	for _, other := range slices.Sorted(maps.Keys(f.Peers.Others)) {
		if announced := f.Peers.Others[other]; announced.Term > latest.Term {
			unit = other
			latest = announced
		}
	}
	return unit, latest
}
