package decide

import (
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// Action decides what the world's intent does. For the plan action, that is the decision of a pass.
func Action(w *pass.World) *pass.Decision {
	d := &pass.Decision{}
	if d.Err = unready(w); d.Err != nil {
		return d
	}
	switch intent := w.Intent.(type) {
	case pass.Promote:
		d.Err = promote(w, d, intent)
	case pass.RotateKey:
		d.Err = beginRotation(w, d)
	default:
		d = primaryAction(w)
	}
	return d
}

func primaryAction(w *pass.World) *pass.Decision {
	d := &pass.Decision{}
	if !w.IsPrimary() {
		d.Err = fmt.Errorf("this unit stands by; run the action on %s", w.Peers.Primary)
		return d
	}
	switch intent := w.Intent.(type) {
	case pass.Plan:
		return Pass(w)
	case pass.ShowConfig:
		if d.Answer = w.Disk.Conf.Files[conffile.SlurmConf]; d.Answer == "" {
			d.Err = errors.New("there is no slurm.conf yet; see the unit's status")
		}
	case pass.SetNodeState:
		d.Err = setNodeState(w, d, intent)
	case pass.SetMaintenance:
		d.Err = setMaintenance(w, d, intent)
	case pass.Evict:
		d.Err = evict(w, d, intent)
	}
	return d
}

// planKnownCluster is for actions, which do nothing on a guess.
func planKnownCluster(w *pass.World) (*cluster, error) {
	c, err := planCluster(w)
	if err == nil && !w.Slurm.Known {
		return nil, pass.NoAnswer(w.Slurm.Err)
	}
	return c, err
}

func promote(w *pass.World, d *pass.Decision, intent pass.Promote) error {
	switch {
	case w.IsPrimary():
		d.Answer = "this unit is already the primary"
		return nil
	case !w.Unit.Leader:
		return fmt.Errorf("only the leader can become the primary: run the action on %s/leader", w.Unit.App)
	case !primaryIsGone(w):
		return fmt.Errorf("%s is still the primary, and two would corrupt the cluster; remove it first", w.Peers.Primary)
	case !w.Disk.HasJobState && !intent.WithoutState:
		return fmt.Errorf("this unit has no job state: restore %s, or give without-state=true to lose every job", settings.StateSaveLocation)
	}
	d.Steps, d.Answer = []pass.Step{pass.NamePrimary{Why: "an operator has promoted it", Unit: w.Unit.Name}}, "this unit is now the primary"
	return nil
}
