// Package model reads what Juju wants: the unit, goal-state, and the related applications.
package model

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/membership"
)

// The endpoints whose units run one of Slurm's daemons.
const (
	ComputeEndpoint    = "slurmd"
	LoginEndpoint      = "sackd"
	AccountingEndpoint = "slurmdbd"
	RESTEndpoint       = "slurmrestd"
)

// Unit is the controller unit that makes the pass.
type Unit struct {
	Name, App, MachineID, ModelUUID string
	Leader                          bool
}

// Instance identifies the unit among all that have ever been on its machine.
func (u Unit) Instance() string { return u.ModelUUID + " " + u.Name }

// Model is the applications that are related to the controller.
type Model struct {
	// Err is why the compute relations could not be listed.
	Err error
	// ClientsErr is the same for the other relations. The nodes can be looked after without those.
	ClientsErr error
	Goal       Goal
	// The relations of each endpoint, the oldest first.
	Compute, Login, Accounting, REST []Relation
}

// Relations lists those of every endpoint.
func (m *Model) Relations() []Relation {
	return slices.Concat(m.Compute, m.Login, m.Accounting, m.REST)
}

// StayingNodes holds the node's name for each unit that has joined and is to stay.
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
	// Unsure is why goal-state could not tell which units are in the relation.
	Unsure error
	Units  []RelatedUnit
	// Err is why the application's databag could not be read, or is a [MalformedError].
	Err error
	// Partition is the databag of a compute application, and Slurmdbd that of an accounting application.
	Partition slurmd.Partition
	Slurmdbd  slurmdbd.Daemon
}

// RelatedUnit is a unit of a related application. Units that are leaving are not listed.
type RelatedUnit struct {
	Name string
	// Joined is set once a hook has announced the unit. Its databag cannot be read before that.
	Joined bool
	// Err is why the databag could not be read, or is a [MalformedError].
	Err error
	// Node is the databag. A login or accounting unit gives only Keys, Problem, Hostname and Address.
	Node slurmd.Node
	// Definition is the node as slurm.conf would have it, unless Invalid says why slurm.conf cannot.
	Definition membership.Definition
	Invalid    error
}

// MalformedError says what is wrong with a databag, in words that can follow the databag's name.
type MalformedError string

func (m MalformedError) Error() string { return string(m) }

// IsMalformed tells a databag that is bad from one that could not be read.
func IsMalformed(err error) bool { return errors.As(err, new(MalformedError)) }

var hostOrAddress = regexp.MustCompile(`^[\w:][\w.:-]*$`)

// IsHost reports whether another charm's text is safe to use as a host name or an address.
func IsHost(text string) bool { return hostOrAddress.MatchString(text) }
