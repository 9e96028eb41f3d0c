package operation

import (
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Outcome is where an operation has left its nodes, as far as is known. It is also the JSON and the YAML.
type Outcome struct {
	Version int            `json:"version"`
	Nodes   []*NodeOutcome `json:"nodes"`
	// Jobs are those that were running on the nodes at the start.
	Jobs []report.Job `json:"jobs"`
	// Units is set by an upgrade.
	Units []UnitOutcome `json:"units,omitempty"`
	// Applications is set by a refresh.
	Applications []ApplicationOutcome `json:"applications,omitempty"`
	// Continue and Abort are commands, for an operation that has begun and not finished.
	Continue string `json:"continue,omitempty"`
	Abort    string `json:"abort,omitempty"`

	byName map[string]*NodeOutcome
	// brokenOff is set if the operation began and did not finish.
	brokenOff bool
}

// NodeOutcome is how far one node has come.
type NodeOutcome struct {
	Name  string `json:"name"`
	Unit  string `json:"unit"`
	Stage Stage  `json:"stage"`
}

// UnitOutcome is what one unit runs.
type UnitOutcome struct {
	Unit string `json:"unit"`
	// Slurm is empty if its packages were being changed.
	Slurm string `json:"slurm"`
	// Stopped is set if its daemon stays stopped until the upgrade is continued or given up.
	Stopped bool   `json:"stopped,omitempty"`
	Backup  string `json:"backup,omitempty"`
}

// ApplicationOutcome is how far a refresh has taken one application.
type ApplicationOutcome struct {
	Name string `json:"name"`
	// Charm is the archive that it gets.
	Charm string `json:"charm"`
	Stage Stage  `json:"stage"`
	// Unconfirmed lists the units that have not been seen with that charm.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
}

func (o *Outcome) whatRunsWhere() (items [][2]string) {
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
		items = append(items, [2]string{hostlist.Compress(units[state]), state})
	}
	return items
}

// Stage is a point on a node's way through an operation.
type Stage string

// The stages. A node counts as draining or being removed as soon as that is asked for, so that an
// interruption never hides a change.
const (
	Untouched Stage = "untouched"
	Draining  Stage = "draining"
	Released  Stage = "released"

	Removing Stage = "removing"
	Purging  Stage = "purging"
	Removed  Stage = "removed"

	Acting    Stage = "acting"
	Checking  Stage = "checking"
	Returning Stage = "returning"
	Done      Stage = "done"
	Failed    Stage = "failed"
	Skipped   Stage = "skipped"

	Refreshing Stage = "refreshing"
)

var meanings = map[Stage]string{
	Untouched: "not begun",
	Draining:  "draining; running jobs go on, and no new one starts",
	Released:  "no longer drained by this operation",
	Removing:  "Juju is asked to remove the unit",
	Purging:   "the unit has gone; the controller finishes by itself",
	Removed:   "removed",
	Acting:    "drained; the command or reboot goes on",
	Checking:  "drained; waits for its checks",
	Returning: "returning to service",
	Done:      "done",
	Failed:    "failed, and stays drained",
	Skipped:   "skipped, since it is leaving or in other maintenance",

	Refreshing: "its refresh has begun",
}

func newOutcome(nodes []cluster.Node, jobs []report.Job, stageOf func(cluster.Node) Stage) *Outcome {
	o := &Outcome{Version: report.Version, Nodes: []*NodeOutcome{}, Jobs: append([]report.Job{}, jobs...), byName: map[string]*NodeOutcome{}}
	for _, node := range nodes {
		o.byName[node.Name] = &NodeOutcome{Name: node.Name, Unit: node.Unit, Stage: stageOf(node)}
		o.Nodes = append(o.Nodes, o.byName[node.Name])
	}
	return o
}

func (o *Outcome) set(nodes []cluster.Node, stage Stage) {
	for _, node := range nodes {
		o.byName[node.Name].Stage = stage
	}
}

// at returns the names of the nodes at a stage.
func (o *Outcome) at(stage Stage) []string {
	var names []string
	for _, node := range o.Nodes {
		if node.Stage == stage {
			names = append(names, node.Name)
		}
	}
	return names
}

// Unfinished says what state things are in and how to go on. It is empty if nothing is half done.
func (o *Outcome) Unfinished(screen view.Screen) []string {
	if !o.brokenOff {
		return nil
	}
	items := o.whatRunsWhere()
	for _, application := range o.Applications {
		items = append(items, [2]string{application.Name, meanings[application.Stage]})
	}
	told := map[Stage]bool{}
	for _, node := range o.Nodes {
		if !told[node.Stage] {
			told[node.Stage] = true
			items = append(items, [2]string{view.List(o.at(node.Stage)), meanings[node.Stage]})
		}
	}
	lines := view.Definitions(screen, items)
	if o.Continue != "" {
		lines = append(lines, "To continue: "+o.Continue)
	}
	if o.Abort != "" {
		lines = append(lines, "To give up:  "+o.Abort)
	}
	return lines
}
