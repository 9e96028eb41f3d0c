package pass

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// The charm's endpoints.
const (
	PeerEndpoint       = "slurmctld-peer"
	ComputeEndpoint    = "slurmd"
	LoginEndpoint      = "sackd"
	AccountingEndpoint = "slurmdbd"
	RESTEndpoint       = "slurmrestd"
	MailEndpoint       = "smtp"
	MonitoringEndpoint = "cos-agent"
	MountEndpoint      = "mount"
)

// Model is what Juju wants.
type Model struct {
	// Err is why the compute relations could not be listed. ClientsErr is the same for the others, without
	// which the nodes can still be looked after.
	Err, ClientsErr error
	// Goal is goal-state, unless GoalErr says why it could not be read. Dying is set if it shows this unit going.
	Goal    juju.GoalState
	GoalErr error
	Dying   bool
	// The relations of each endpoint, the oldest first.
	Compute, Login, Accounting, REST []Relation
}

// Relations lists those whose units run a daemon of Slurm's.
func (m *Model) Relations() []Relation {
	return slices.Concat(m.Compute, m.Login, m.Accounting, m.REST)
}

// UnitStays reports whether goal-state shows a unit on an endpoint that is not going.
func (m *Model) UnitStays(endpoint string) bool {
	for _, goal := range m.Goal.Endpoints[endpoint].Units {
		if !goal.Dying() {
			return true
		}
	}
	return false
}

// StayingNodes holds the node of each unit that has joined and is to stay.
func (m *Model) StayingNodes() map[string]bool {
	staying := map[string]bool{}
	for _, relation := range m.Relations() {
		for i := range relation.Units {
			unit := &relation.Units[i]
			name := cmp.Or(unit.Node.Name, slurmd.NodeName(unit.Name))
			staying[name] = staying[name] || unit.Joined
		}
	}
	return staying
}

// Relation is one related application.
type Relation struct {
	Endpoint, App string
	ID            int
	Dying         bool
	// Unsure is why goal-state could not tell who is in it.
	Unsure error
	Units  []RelatedUnit
	// Err is why the application's databag could not be read, or is [Malformed].
	Err error
	// Partition is the databag of a compute application, and Slurmdbd that of an accounting one.
	Partition slurmd.Partition
	Slurmdbd  slurmdbd.Daemon
}

// RelatedUnit is a unit of a related application that is to stay. Those that are leaving are not listed.
type RelatedUnit struct {
	Name string
	// Joined is unset until a hook has told of the unit. Its databag cannot be read before that.
	Joined bool
	// Err is why the databag could not be read, or is [Malformed].
	Err error
	// Node is the databag. A login or accounting unit gives only Keys, Problem, Hostname and Address.
	Node slurmd.Node
	// Definition is the node as slurm.conf would have it, unless Invalid says why it cannot.
	Definition membership.Definition
	Invalid    error
}

// Malformed says what is wrong with a databag, in words that can follow the databag's name.
type Malformed string //nolint:errname // It reads as an adjective where it is used.

func (m Malformed) Error() string { return string(m) }
