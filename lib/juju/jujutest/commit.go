package jujutest

import (
	"errors"
	"fmt"
	"maps"

	"github.com/muster-hpc/muster/lib/juju"
)

// Juju's limits, in bytes.
const (
	maxStateKey   = 256
	maxStateValue = 64 << 10
	maxState      = 2 << 20
	maxDatabag    = 16 << 20
)

var errNotLeader = errors.New("this unit is not the leader")

type bagKey struct {
	relation *Relation
	owner    string
}

type bagChange struct {
	bagKey
	data juju.Bag
}

// changes are the writes that land together when a run commits.
type changes struct {
	bags       []bagChange
	state      map[string]string // all of it, once it has been written to
	ports      portSet           // likewise
	newStorage []string
	secrets    []*secretChange
}

func (c *hookContext) commit() error {
	if err := c.checkChanges(); err != nil {
		return fmt.Errorf("cannot commit the changes of %s: %w", c.name, err)
	}
	for _, change := range c.bags {
		change.relation.publish(change.owner, change.data)
	}
	if c.state != nil {
		c.unit.state = c.state
	}
	if c.ports != nil {
		c.unit.ports = c.ports
	}
	for _, kind := range c.newStorage {
		c.unit.addStorage(kind)
	}
	for _, change := range c.secrets {
		change.apply(c.model, c.unit)
	}
	return nil
}

func (c *hookContext) checkChanges() error {
	u := c.unit
	for _, change := range c.bags {
		switch {
		case change.owner == u.app.name && !u.IsLeader():
			return errNotLeader
		case totalSize(change.data) > maxDatabag:
			return fmt.Errorf("max allowed total size (%d): quota limit exceeded", maxDatabag)
		}
	}
	if totalSize(c.state) > maxState {
		return fmt.Errorf("max allowed size (%d) of the unit's state exceeded", maxState)
	}
	for _, change := range c.secrets {
		if err := change.check(c.model, u); err != nil {
			return err
		}
	}
	return u.checkStorage(c.newStorage)
}

func totalSize(values map[string]string) int {
	size := 0
	for key, value := range values {
		size += len(key) + len(value)
	}
	return size
}

// writable returns a copy that is never nil.
func writable[M ~map[K]V, K comparable, V any](original M) M {
	clone := make(M, len(original))
	maps.Copy(clone, original)
	return clone
}
