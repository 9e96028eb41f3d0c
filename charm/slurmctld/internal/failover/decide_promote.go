package failover

import (
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// PromoteParams is the parameters of the promote action.
type PromoteParams struct {
	WithoutState bool `juju:"without-state"`
}

// Promote makes this unit the primary.
func Promote(f Facts, disk *state.Disk, params PromoteParams) step.Answer {
	if f.IsPrimary() {
		return step.Answer{Status: "this unit is already the primary"}
	}
	if err := whyNotPromote(f, disk, params); err != nil {
		return step.Answer{Plan: step.Refuse(err)}
	}
	named := peers.App{Primary: f.Unit.Name, Directory: f.Storage.Place.Directory}
	if f.Peers.Term > 0 {
		named.Term = f.NextTerm()
	}
	answer := step.Answer{Status: "this unit is now the primary"}
	if f.Storage.IsShared() {
		answer.Do(Claim{Control: state.Control{Unit: f.Unit.Name, Term: named.Term}})
	}
	if f.Unit.Leader {
		answer.Do(peers.NamePrimary{Why: promoted, App: named})
	}
	return answer
}

const promoted = "an operator has promoted it"

func whyNotPromote(f Facts, disk *state.Disk, params PromoteParams) error {
	// The leader may be a removed unit that stays until a controller answers. The storage then records
	// who is in control, and no other unit could be promoted meanwhile.
	isOnlySuccessor := f.Storage.IsShared() && f.Goal.Err == nil && len(f.Goal.StayingControllers()) == 1
	switch {
	case !f.Unit.Leader && !isOnlySuccessor:
		return fmt.Errorf("only the leader can become the primary: run the action on %s/leader", f.Unit.App)
	case !f.PrimaryIsGone() && !f.Goal.IsDying(f.Primary()):
		return fmt.Errorf("%s is still the primary, and two would corrupt the cluster; remove it first", f.Primary())
	// A primary that has stopped may remain for the jobs on its machine, which need a controller to end.
	case !f.PrimaryIsGone() && !f.Peers.FromPrimary.Stopped && !f.primaryHasMadeWay():
		return fmt.Errorf("%s has yet to leave, and two primaries would corrupt the cluster; its status says what it waits for", f.Primary())
	case disk.Err != nil:
		return disk.Err
	case f.Storage.Unpacking:
		return errors.New("a restore has yet to finish; see the unit's status")
	case !disk.Saved.HasJobs && !params.WithoutState:
		return errors.New("this unit has no job state: run the restore action, or give without-state=true to lose every job")
	}
	return nil
}
