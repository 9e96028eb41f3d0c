package removal

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Cluster is what the other subjects tell a unit that is being removed.
type Cluster struct {
	Now           time.Time
	Unit          model.Unit
	PackageSource string
	// Goal is the unit's only news of Juju while its hook waits.
	Goal    model.Goal
	Storage state.Storage
	Slurm   *live.Slurm

	Primary     string
	IsPrimary   bool
	FromPrimary peers.Announcement

	Restore Restore
}

// Restore is what an unfinished backup or restore means for a removal.
type Restore struct {
	// Finish is the steps that unpack the backup, if only this unit can take them.
	Finish []step.Step
	// Reopen is the step that opens the partitions, if an action has left them closed.
	Reopen step.Step
	// Unsettled is set until the restored jobs have been held. Backup is when their backup was made.
	Unsettled bool
	Backup    time.Time
	// NeedsPromotion is set while no standby would start on the shared state by itself.
	NeedsPromotion bool
}

// IsDecided reports that the unit may go, and that nothing can change that.
func (f Facts) IsDecided() bool { return f.Record.Cleared && !f.StillServes }

// removal is one pass while it is being decided.
type removal struct {
	Facts
	Cluster
	plan step.Plan
}

// Decide decides one pass. While the plan has a Hold, the hook goes on.
func Decide(f Facts, c Cluster) step.Plan {
	r := &removal{Facts: f, Cluster: c}
	if r.Record.Instance == "" {
		r.Record = Record{Instance: r.Unit.Instance(), Began: r.Now.UTC()}
		r.plan.Do(SaveRecord{Why: "only what an operator does from now on ends the wait", Record: r.Record, Begin: true})
	}
	if r.StillServes {
		r.Record.Cleared = false
		r.save("slurmctld may have taken jobs since its queue was empty")
	}
	if !r.Record.Cleared {
		r.awaitClearance()
	}
	if r.plan.Hold == "" {
		r.leave()
	}
	// Juju runs a hook for each related unit that departs, and each takes the same steps again.
	r.plan.Repeats = f.IsDecided() && c.Storage.Place.StoppedForGood
	return r.plan
}

func (r *removal) save(why string) { r.plan.Do(SaveRecord{Why: why, Record: r.Record}) }

// awaitClearance sets the hold, unless the unit may stop slurmctld at once.
func (r *removal) awaitClearance() {
	r.Record.Servers = r.servers()
	if !r.Record.Alone && r.isRemovedAlone() {
		r.Record.Alone = true
		r.save("queued jobs are waited for, even once the nodes have gone")
	}
	if !r.Released {
		r.keepDaemonUp()
		r.awaitSafeState()
	}
	if r.plan.Hold != "" {
		r.plan.Do(InstallProgram{})
		return
	}
	r.Record.Cleared = true
	r.Record.Last = r.IsPrimary && r.Goal.Err == nil && len(r.Goal.StayingControllers()) == 0
	r.Record.SuccessorWaits = r.IsPrimary && !r.Storage.IsShared()
	if !r.Storage.IsShared() {
		r.Record.Primary = r.Primary
	}
	r.Record.QueueWasEmpty = r.Record.Last && r.Slurm.Known && !r.Released
	r.save("the later hooks of the removal cannot ask slurmctld")
	if r.Record.QueueWasEmpty {
		r.plan.Do(r.signSessions(), StopIdle{OnlyAlive: r.dropsQueued()})
		r.plan.Hold = "stopping slurmctld"
	}
}

func (r *removal) leave() {
	place := state.Place{Self: r.Storage.Place.Self, StoppedForGood: true}
	r.plan.Do(r.signSessions(), service.Stop{Why: beingRemoved, Place: place, Save: r.Slurm.Known})
	r.plan.Finally(HoldMachine{Record: r.Record, PackageSource: r.PackageSource})
}

const beingRemoved = "this unit is being removed"

func (r *removal) signSessions() step.Step {
	return SignSessions{Record: r.Record, PackageSource: r.PackageSource}
}

// startAfter is far longer than a last backup takes from stopping slurmctld to recording why.
const startAfter = 30 * time.Second

// keepDaemonUp starts a slurmctld that was left stopped, as by a backup that failed. No ordinary pass
// follows to do that. On shared storage, the handover does it.
func (r *removal) keepDaemonUp() {
	isOurs := r.RunsDaemon && !r.Storage.IsShared() && !r.Storage.Place.StoppedForGood
	hasReason := r.Slurm.Masked || r.BackedUp || r.Halfway
	isDown := isOurs && r.Slurm.IsDown() && !hasReason
	switch {
	case isDown && r.Record.DownSince.IsZero():
		r.Record.DownSince = r.Now.UTC()
	case isDown && r.Now.Sub(r.Record.DownSince).Abs() >= startAfter:
		r.Record.DownSince = r.Now.UTC()
		r.plan.Do(StartDaemon{})
	case !isDown && !r.Record.DownSince.IsZero():
		r.Record.DownSince = time.Time{}
	default:
		return
	}
	r.save("a slurmctld that stays down is started")
}

// servers lists every controller that the unit knows of, for the sessions on its machine.
func (r *removal) servers() []string {
	known := r.FromPrimary
	known.Standbys = slices.Clone(known.Standbys)
	for _, reported := range r.Storage.Shared.Reports {
		known.Standbys = append(known.Standbys, reported.Host)
	}
	addresses, _ := known.Servers()
	hasNoHost := func(address string) bool { return address[0] == ':' }
	return slices.DeleteFunc(slices.Compact(addresses), hasNoHost)
}

// NoteNeighbours is for a unit that stays. It remembers whether the cluster has nodes to keep, which a removal needs to know later.
func NoteNeighbours(m *model.Model) step.Plan {
	if m.Goal.Err != nil || m.Goal.Dying || len(m.Goal.Units) == 0 {
		return step.Plan{}
	}
	isRelated := slices.ContainsFunc(m.Compute, func(relation model.Relation) bool { return !relation.Dying })
	neighbours := Neighbours{
		ComputeStays: isRelated && m.Goal.HasStayingUnit(model.ComputeEndpoint),
		NoSlurmdbd:   len(m.Accounting) > 0 && !m.Goal.HasStayingUnit(model.AccountingEndpoint),
	}
	return step.Plan{Final: []step.Step{SaveNeighbours{Neighbours: neighbours}}}
}
