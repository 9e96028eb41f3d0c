package decide

import (
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// Action decides what the world's intent does. For the plan action, that is the decision of a pass.
func Action(w *pass.World) *pass.Decision {
	d := &pass.Decision{Store: w.Store()}
	if d.Err = Unready(w); d.Err != nil {
		return d
	}
	switch intent := w.Intent.(type) {
	case pass.Promote:
		d.Err = promote(w, d, intent)
	case pass.RotateKey:
		d.Err = beginRotation(w, d)
	case pass.RotateTokenKey:
		d.Err = rotateTokenKey(w, d)
	case pass.Restore:
		d.Err = restore(w, d, intent)
	default:
		d = primaryAction(w)
	}
	return d
}

func primaryAction(w *pass.World) *pass.Decision {
	d := &pass.Decision{Store: w.Store()}
	_, stopsDaemon := w.Intent.(pass.CreateBackup)
	// Juju runs one unit's actions one at a time, which is what makes an autoscaler's turn its own.
	if _, givesTurn := w.Intent.(pass.SetScaling); !w.SeesCluster() || (stopsDaemon || givesTurn) && !w.IsPrimary() {
		d.Err = fmt.Errorf("this unit stands by; run the action on %s", w.Primary())
		return d
	}
	switch intent := w.Intent.(type) {
	case pass.Plan:
		return Pass(w)
	case pass.ShowConfig:
		if d.Answer = w.Disk.Conf.Files[conffile.SlurmConf]; d.Answer == "" {
			d.Err = errors.New("there is no slurm.conf yet; see the unit's status")
		}
	case pass.ShowHistory:
		d.Err = showHistory(w, d, intent)
	case pass.SetNodeState:
		d.Err = setNodeState(w, d, intent)
	case pass.SetMaintenance:
		d.Err = setMaintenance(w, d, intent)
	case pass.SetScaling:
		d.Err = setScaling(w, d, intent)
	case pass.Evict:
		d.Err = evict(w, d, intent)
	case pass.CreateBackup:
		d.Err = createBackup(w, d, intent)
	}
	return d
}

// planKnownCluster is for actions, which do nothing on a guess.
func planKnownCluster(w *pass.World) (*cluster, error) {
	if err := whyRestoring(w); err != nil {
		return nil, err
	}
	c, err := planCluster(w)
	if err == nil && !w.Slurm.Known {
		return nil, pass.NoAnswer(w.Slurm.Err)
	}
	return c, err
}

func promote(w *pass.World, d *pass.Decision, intent pass.Promote) error {
	// The leader may be a unit that is being removed, and that stays until a controller answers. The storage
	// then records who is in control, and no other unit could be promoted meanwhile.
	isOnlyHeir := w.Failover.Joined() && w.Model.GoalErr == nil && len(stayingControllers(w)) == 1
	switch {
	case w.IsPrimary():
		d.Answer = "this unit is already the primary"
		return nil
	case !w.Unit.Leader && !isOnlyHeir:
		return fmt.Errorf("only the leader can become the primary: run the action on %s/leader", w.Unit.App)
	case !primaryIsGone(w) && !w.Model.Goal.Units[w.Primary()].Dying():
		return fmt.Errorf("%s is still the primary, and two would corrupt the cluster; remove it first", w.Primary())
	// One that was stopped for its last backup may stay for the jobs on its machine, which need a controller to end.
	case !primaryIsGone(w) && !w.Peers.PrimaryData.Stopped && !primaryHasMadeWay(w):
		return fmt.Errorf("%s has yet to leave, and two primaries would corrupt the cluster; its status says what it waits for", w.Primary())
	case w.Disk.Err != nil:
		return w.Disk.Err
	case w.Failover.Restoring:
		return errors.New("a restore has yet to finish; see the unit's status")
	case !w.Disk.HasJobState && !intent.WithoutState:
		return errors.New("this unit has no job state: run the restore action, or give without-state=true to lose every job")
	}
	const why = "an operator has promoted it"
	named := pass.PeerApp{Primary: w.Unit.Name, Directory: w.Failover.Place.Directory}
	if w.Peers.Term > 0 {
		named.Term = nextTerm(w)
	}
	if w.Failover.Joined() {
		d.Steps = append(d.Steps, pass.Claim{Why: why, Control: pass.Control{Unit: w.Unit.Name, Term: named.Term}})
	}
	if w.Unit.Leader {
		d.Steps = append(d.Steps, pass.NamePrimary{Why: why, PeerApp: named})
	}
	d.Answer = "this unit is now the primary"
	return nil
}
