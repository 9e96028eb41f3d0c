package pass

import (
	"slices"
	"strings"
)

// Intent is what an operator asks for with an action. Its fields are the action's parameters, as typed.
type Intent interface{ needs() Needs }

// The intents.
type (
	// SetNodeState takes nodes out of service, or returns them. Parameter is the action's name for Nodes.
	SetNodeState struct {
		Parameter string
		Nodes     string `juju:"nodes"`
		State     string `juju:"state"`
		Reason    string `juju:"reason"`
	}
	// SetMaintenance starts or ends the maintenance of nodes.
	SetMaintenance struct {
		Nodes string `juju:"nodes"`
		Drain bool   `juju:"drain"`
		Tag   string `juju:"tag"`
	}
	// Evict clears nodes or a partition of their jobs.
	Evict struct {
		Nodes     string `juju:"nodes"`
		Partition string `juju:"partition"`
		MoveTo    string `juju:"move-to"`
		Cancel    bool   `juju:"cancel"`
		DryRun    bool   `juju:"dry-run"`
	}
	// Plan shows the next pass, and the jobs that run on Nodes.
	Plan struct {
		Nodes string `juju:"nodes"`
		// Demand names a compute application.
		Demand string `juju:"demand"`
	}
	// ShowConfig shows slurm.conf.
	ShowConfig struct{}
	// ShowHistory shows the events that match each of its fields that is set.
	ShowHistory struct {
		Target string `juju:"target"`
		Job    int    `juju:"job"`
		Since  string `juju:"since"`
	}
	// RotateTokenKey replaces the key that signs users' tokens.
	RotateTokenKey struct{}
	// RotateKey begins a rotation of the authentication key.
	RotateKey struct{}
	// Promote makes this unit the primary.
	Promote struct {
		WithoutState bool `juju:"without-state"`
	}
)

// Needs is how much of the world a decision goes by. Each level includes the one before it.
type Needs int

// The levels. An urgent drain must not wait for a large cluster to be read.
const (
	NeedsDisk Needs = iota
	NeedsModel
	NeedsSlurm
)

// Needs returns the level for the world's intent. A pass needs everything.
func (w *World) Needs() Needs {
	if w.Intent == nil {
		return NeedsSlurm
	}
	return w.Intent.needs()
}

// Resumes reports whether the nodes are to return to service.
func (s SetNodeState) Resumes() bool {
	return slices.Contains([]string{"idle", "resume"}, strings.ToLower(strings.TrimSpace(s.State)))
}

func (s SetNodeState) needs() Needs {
	if s.Resumes() {
		return NeedsSlurm
	}
	return NeedsDisk
}

func (SetMaintenance) needs() Needs { return NeedsSlurm }
func (Evict) needs() Needs          { return NeedsSlurm }
func (Plan) needs() Needs           { return NeedsSlurm }
func (ShowConfig) needs() Needs     { return NeedsDisk }
func (ShowHistory) needs() Needs    { return NeedsDisk }
func (RotateTokenKey) needs() Needs { return NeedsModel }
func (RotateKey) needs() Needs      { return NeedsModel }
func (Promote) needs() Needs        { return NeedsModel }
func (CreateBackup) needs() Needs   { return NeedsSlurm }
func (Restore) needs() Needs        { return NeedsSlurm }
