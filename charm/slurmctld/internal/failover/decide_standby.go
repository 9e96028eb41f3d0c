package failover

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
)

// StandbyFacts is what only a standby's pass goes by.
type StandbyFacts struct {
	// DiskErr is why the unit could not read its own machine.
	DiskErr error
	// RestoredState is a digest of the jobs that the unit has restored on its own disk, or "".
	RestoredState string
	// Keys identifies the keys that the unit has.
	Keys string
}

// standbyLook is how often a standby looks. Juju 4 fires no hook when the primary begins to leave, and may fire none when it has gone.
const standbyLook = time.Minute

// StandBy decides the pass of a unit that is not the primary. If the unit can read the primary's shared
// directory, it runs a slurmctld that can take over.
func StandBy(f Facts, own StandbyFacts) step.Plan {
	var plan step.Plan
	place := f.Storage.Place
	switch {
	case f.Storage.IsShared() && f.Peers.Directory != place.Directory && f.Peers.Term > place.Term:
		plan.Do(service.Stop{Why: "the state has moved", Place: state.Place{Self: place.Self}})
		plan.Again = true
	case !f.Storage.IsShared() && f.Peers.Directory == "":
		announced := peers.Announcement{Version: peers.Version, RestoredState: own.RestoredState}
		plan.Finally(peers.Announce{Why: "the primary leaves only once another unit has its state", Data: announced})
		plan.Report(statusWithoutStorage(f, own.RestoredState != ""))
		plan.LookAgain = standbyLook
	case f.Storage.Shared.Err != nil:
		plan.Report(juju.Blocked("cannot be a backup controller: %v", f.Storage.Shared.Err))
		plan.Poll = true
	case own.DiskErr != nil:
		plan.Err = own.DiskErr
	default:
		return standByOnStorage(f, own)
	}
	return plan
}

func statusWithoutStorage(f Facts, hasRestored bool) juju.Status {
	const standing = "standing by; %s is the primary controller; "
	primary := f.Primary()
	switch {
	case f.PrimaryIsGone() && hasRestored:
		return juju.Blocked("the primary controller %s is gone, and this unit has restored a backup; once it is the leader, run the promote action", primary)
	case f.PrimaryIsGone():
		return juju.Blocked("the primary controller %s is gone; restore its state on the leader and run the promote action", primary)
	case f.PrimaryIsLeaving() && hasRestored:
		return juju.Blocked("this unit has restored a backup; do as the status of %s says, and then run the promote action", primary)
	case f.PrimaryIsLeaving():
		return juju.Blocked("the primary controller %s is leaving; restore its last backup on this unit", primary)
	case f.Goal.Err != nil:
		return juju.Waiting("standing by; cannot tell whether the primary controller %s is there: %v", primary, f.Goal.Err)
	case f.Target.Directory != "":
		return juju.Waiting(standing+"failover begins once it has moved its state to the shared storage", primary)
	}
	return juju.Active(standing+"for failover, integrate a filesystem-client or set state-directory", primary)
}

func standByOnStorage(f Facts, own StandbyFacts) step.Plan {
	const canRead = "this unit can read the primary's state"
	plan := step.Plan{LookAgain: standbyLook}
	self := f.Self.Host
	if f.Storage.IsShared() {
		place := f.Storage.Place
		place.Self = self
		plan.Do(service.TakePlace{Why: canRead, Place: place}, RunStandby{Key: f.Key})
	} else {
		place := state.Place{Directory: f.Peers.Directory, Term: f.Peers.Term, Self: self}
		plan.Do(service.TakePlace{Why: canRead, Place: place, Joins: true})
		// The storage may show that this unit is the one in control.
		plan.Again = true
	}
	// The announcement wakes the primary, which then reads this unit's report.
	announced := peers.Announcement{Version: peers.Version, Address: self.Address, SlurmVersion: self.SlurmVersion, Keys: own.Keys}
	plan.Finally(service.OpenPort{}, peers.Announce{Why: "the primary lists this unit as a standby", Data: announced})
	status := statusOnStorage(f)
	plan.Report(status)
	plan.Poll = status.Kind != juju.StatusActive
	return plan
}

func statusOnStorage(f Facts) juju.Status {
	primary := f.Primary()
	isListed := f.Storage.Shared.Published.Files.Index(f.Self.Host) >= 0
	notReady := whyNotReady(f, f.Self.Unit, true)
	switch {
	case f.PrimaryIsGone() && (!isListed || f.NeedsPromotion):
		return juju.Blocked("the primary controller %s is gone; its state is on the shared storage, so run the promote action on the leader", primary)
	case f.primaryHasMadeWay():
		return juju.Blocked("the primary controller %s has stopped; its state is on the shared storage, so run the promote action", primary)
	case f.Storage.Problem != "":
		return juju.Blocked("cannot be a backup controller: %s", f.Storage.Problem)
	case !isListed:
		return juju.Waiting("waiting for %s to add this unit as a backup controller", primary)
	case notReady != "":
		return juju.Waiting("backup controller, not ready: %s", notReady)
	}
	return juju.Active("backup controller; %s is in control", primary)
}
