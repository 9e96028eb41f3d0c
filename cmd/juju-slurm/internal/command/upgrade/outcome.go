package upgrade

import (
	"slices"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

type outcome struct {
	*engine.Outcome
	Units []unitOutcome `json:"units,omitempty"`
}

// unitOutcome is what one unit runs.
type unitOutcome struct {
	Unit string `json:"unit"`
	// Slurm is empty if the unit's packages were being changed.
	Slurm string `json:"slurm"`
	// Stopped is set if the unit's daemon stays stopped until the upgrade is continued or given up.
	Stopped bool   `json:"stopped,omitempty"`
	Backup  string `json:"backup,omitempty"`
}

func (u *upgrade) outcome() outcome {
	o := outcome{Outcome: engine.EmptyOutcome()}
	for _, m := range u.members {
		o.Units = append(o.Units, unitOutcome{Unit: m.Name, Slurm: m.Installed, Stopped: m.Stopped, Backup: m.Backup})
	}
	return o
}

func (u *upgrade) unfinishedOutcome() outcome {
	o := u.outcome()
	o.SetUnfinished(o.whatRunsWhere()...)
	o.Continue = u.CommandLine("upgrade", u.flags...)
	if slices.ContainsFunc(u.members, midUpgrade) {
		o.Abort = u.CommandLine("upgrade", "--abort")
	}
	return o
}

func (o outcome) whatRunsWhere() (states []view.Definition) {
	var order []string
	units := map[string][]string{}
	for _, unit := range o.Units {
		state := "Slurm " + unit.Slurm
		if unit.Slurm == "" {
			state = "its packages may be half installed"
		}
		if unit.Stopped {
			state += "; stopped"
		}
		if units[state] == nil {
			order = append(order, state)
		}
		units[state] = append(units[state], unit.Unit)
	}
	for _, state := range order {
		states = append(states, view.Definition{Term: hostlist.Compress(units[state]), Text: state})
	}
	return states
}
