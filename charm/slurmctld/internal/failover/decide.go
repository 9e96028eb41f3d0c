package failover

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Facts is where the state lies and where it should, and what the controllers have told each other.
type Facts struct {
	Now     time.Time
	Unit    model.Unit
	Goal    model.Goal
	Peers   peers.Data
	Storage state.Storage
	Target  Target
	// Self is this unit's machine, and Files is Slurm's files there.
	Self  conffile.Controller
	Files conffile.Files
	// Key is the key file that every controller should have.
	Key host.File
	// NeedsPromotion is set while the shared state is a restored one, on which no standby starts by itself.
	NeedsPromotion bool
}

// Target is where the model wants the state.
type Target struct {
	// Directory is on shared storage, or is "" for the primary's own disk.
	Directory string
	// Err is why the state cannot move there.
	Err error
	// HasMount is set if the mount endpoint is related.
	HasMount bool
}

// Primary returns the unit that looks after the cluster. On shared storage that is the unit whose
// slurmctld is in control, which Slurm chooses without Juju.
func (f Facts) Primary() string {
	if f.Storage.IsShared() && !f.Storage.IsLost() {
		return f.Storage.Shared.Control.Unit
	}
	return f.Peers.Primary
}

// IsPrimary reports whether this unit looks after the cluster. A unit that has lost its record of the
// shared storage does not, until it has joined that storage again.
func (f Facts) IsPrimary() bool {
	lostPlace := !f.Storage.IsShared() && f.Peers.Directory != "" && f.Peers.Term > f.Storage.Place.Term
	return f.Primary() == f.Unit.Name && !lostPlace
}

// IsListed reports a unit that the shared slurm.conf lists. It can read the ledger and ask Slurm, even as a standby.
func (f Facts) IsListed() bool {
	return f.Storage.IsShared() && !f.Storage.IsLost() && f.Storage.Rank() >= 0
}

// Term returns the term in which this unit is the primary.
func (f Facts) Term() int {
	if f.Storage.IsShared() {
		return f.Storage.Shared.Control.Term
	}
	return max(f.Peers.Term, f.Storage.Place.Term)
}

// NextTerm returns a term that is higher than any the unit knows of.
func (f Facts) NextTerm() int {
	return max(f.Peers.Term, f.Storage.Place.Term, f.Storage.Shared.Control.Term) + 1
}

// PrimaryIsGone reports that goal-state no longer lists the primary.
func (f Facts) PrimaryIsGone() bool { return f.Goal.IsGone(f.Primary()) }

// PrimaryIsLeaving reports a primary that will not carry the cluster on, so that a standby may restore its backup.
func (f Facts) PrimaryIsLeaving() bool {
	return f.PrimaryIsGone() || f.Goal.IsDying(f.Primary()) || f.Peers.FromPrimary.Stopped
}

// primaryHasMadeWay reports a dying primary that has removed slurmctld, and left a restored state that needs the promote action.
// Its unit may remain for the jobs on its machine. The sign is that it has deleted its report.
func (f Facts) primaryHasMadeWay() bool {
	_, reports := f.Storage.Shared.ReportOf(f.Primary())
	return f.Storage.IsShared() && !f.Storage.IsLost() && f.NeedsPromotion && f.Goal.IsDying(f.Primary()) && !reports
}

// WhyNoStorage returns why the primary must leave Slurm and the state alone, or nil.
// successor is another unit that has restored this unit's last backup, if any has.
func WhyNoStorage(storage state.Storage, successor string) error {
	switch {
	case storage.Place.StoppedForGood && successor != "":
		return juju.Blocked("%s has restored the last backup; remove this unit", successor)
	case storage.Place.StoppedForGood:
		return juju.Blocked("slurmctld was stopped for its last backup; restore that on the unit that takes over, or here to start it again")
	case storage.IsLost():
		return juju.Blocked("%v; nothing changes until it is back", storage.Shared.Err)
	case storage.Problem != "":
		return juju.Blocked("%s; nothing changes until that is put right", storage.Problem)
	}
	return nil
}
