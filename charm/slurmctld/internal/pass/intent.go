package pass

// Intent is what an operator asks for with an action. Its fields are the action's parameters, as typed.
type Intent interface{ isIntent() }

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
	}
	// ShowConfig shows slurm.conf.
	ShowConfig struct{}
	// RotateKey begins a rotation of the authentication key.
	RotateKey struct{}
	// Promote makes this unit the primary.
	Promote struct {
		WithoutState bool `juju:"without-state"`
	}
)

func (SetNodeState) isIntent()   {}
func (SetMaintenance) isIntent() {}
func (Evict) isIntent()          {}
func (Plan) isIntent()           {}
func (ShowConfig) isIntent()     {}
func (RotateKey) isIntent()      {}
func (Promote) isIntent()        {}
