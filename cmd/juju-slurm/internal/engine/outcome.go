package engine

import (
	"slices"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

// Result is what an operation prints as JSON or YAML: an [Outcome], or a struct that embeds one to add keys.
type Result interface {
	// Unfinished says what state things are in and how to go on. It is empty if nothing is half done.
	Unfinished(screen view.Screen) []string
}

// Stage is a point on a node's or an application's way through an operation. A command declares its own stages.
type Stage struct {
	// Name is for JSON and YAML, and Meaning for an operator whose operation has stopped there.
	Name, Meaning string
}

// MarshalText returns the stage's name.
func (s Stage) MarshalText() ([]byte, error) { return []byte(s.Name), nil }

// The stages that several operations have. A node counts as draining as soon as the drain is asked for, so that
// an interruption never hides a change.
var (
	Untouched = Stage{"untouched", "not begun"}
	Draining  = Stage{"draining", "draining; running jobs go on, and no new one starts"}
	Released  = Stage{"released", "no longer drained by this operation"}
	Done      = Stage{"done", "done"}
)

// Outcome is where an operation has left its nodes, as far as is known.
type Outcome struct {
	Version int            `json:"version"`
	Nodes   []*NodeOutcome `json:"nodes"`
	// Jobs are those that were running on the nodes at the start.
	Jobs []report.Job `json:"jobs"`
	// Continue and Abort are command lines, for an operation that has begun and not finished.
	Continue string `json:"continue,omitempty"`
	Abort    string `json:"abort,omitempty"`

	byName     map[string]*NodeOutcome
	unfinished bool
	// states describe what an unfinished operation has left of things other than nodes.
	states []view.Definition
}

// NodeOutcome is how far one node has come.
type NodeOutcome struct {
	Name  string `json:"name"`
	Unit  string `json:"unit"`
	Stage Stage  `json:"stage"`
}

// NewOutcome returns an outcome with each node at the stage that stageOf gives.
func NewOutcome(nodes []cluster.Node, jobs []report.Job, stageOf func(cluster.Node) Stage) *Outcome {
	o := EmptyOutcome()
	o.Jobs = append(o.Jobs, jobs...)
	for _, node := range nodes {
		known := &NodeOutcome{Name: node.Name, Unit: node.Unit, Stage: stageOf(node)}
		o.byName[node.Name] = known
		o.Nodes = append(o.Nodes, known)
	}
	return o
}

// EmptyOutcome returns the outcome of an operation that reports on no node.
func EmptyOutcome() *Outcome {
	return &Outcome{Version: view.Version, Nodes: []*NodeOutcome{}, Jobs: []report.Job{}, byName: map[string]*NodeOutcome{}}
}

// StageOf returns the stage of a node, or the zero stage if the node is no part of the operation.
func (o *Outcome) StageOf(name string) Stage {
	if known := o.byName[name]; known != nil {
		return known.Stage
	}
	return Stage{}
}

// SetOne takes one of the operation's nodes to a stage.
func (o *Outcome) SetOne(name string, stage Stage) { o.byName[name].Stage = stage }

// Set takes some of the operation's nodes to a stage.
func (o *Outcome) Set(nodes []cluster.Node, stage Stage) {
	for _, node := range nodes {
		o.SetOne(node.Name, stage)
	}
}

// At returns the names of the nodes at any of the stages.
func (o *Outcome) At(stages ...Stage) []string {
	var names []string
	for _, node := range o.Nodes {
		if slices.Contains(stages, node.Stage) {
			names = append(names, node.Name)
		}
	}
	return names
}

// SetUnfinished records that the operation began and did not finish. The states are shown before the nodes.
func (o *Outcome) SetUnfinished(states ...view.Definition) {
	o.unfinished = true
	o.states = states
}

// Unfinished implements [Result].
func (o *Outcome) Unfinished(screen view.Screen) []string {
	if !o.unfinished {
		return nil
	}
	states := slices.Clone(o.states)
	listed := map[Stage]bool{}
	for _, node := range o.Nodes {
		if !listed[node.Stage] {
			listed[node.Stage] = true
			states = append(states, view.Definition{Term: words.Names(o.At(node.Stage)), Text: node.Stage.Meaning})
		}
	}
	lines := view.Definitions(screen, states)
	if o.Continue != "" {
		lines = append(lines, "To continue: "+o.Continue)
	}
	if o.Abort != "" {
		lines = append(lines, "To give up:  "+o.Abort)
	}
	return lines
}
