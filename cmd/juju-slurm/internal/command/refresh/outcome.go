package refresh

import (
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

var refreshing = engine.Stage{Name: "refreshing", Meaning: "its refresh has begun"}

type outcome struct {
	*engine.Outcome
	Applications []applicationOutcome `json:"applications,omitempty"`
}

// applicationOutcome is how far a refresh has taken one application.
type applicationOutcome struct {
	Name string `json:"name"`
	// Charm is the archive that the application gets.
	Charm string       `json:"charm"`
	Stage engine.Stage `json:"stage"`
	// Unconfirmed lists the units that have not been seen with that charm.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
}

func (r *refresh) outcome() outcome {
	o := outcome{Outcome: engine.EmptyOutcome()}
	for _, target := range r.targets {
		o.Applications = append(o.Applications, applicationOutcome{
			Name: target.Name, Charm: target.gets.Path, Stage: target.stage, Unconfirmed: unitNames(r.unconfirmedUnits(target)),
		})
	}
	return o
}

func (r *refresh) unfinishedOutcome() outcome {
	var states []view.Definition
	for _, target := range r.targets {
		states = append(states, view.Definition{Term: target.Name, Text: target.stage.Meaning})
	}
	o := r.outcome()
	o.SetUnfinished(states...)
	o.Continue = r.CommandLine("refresh", r.folder.Path)
	return o
}
