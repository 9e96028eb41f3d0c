package jujutest

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/lib/host"
)

// GoLocked is [Machine.Go] for a process that first waits for the machine lock, as juju-exec --no-context does.
// No hook runs on the machine until it ends.
func (m *Machine) GoLocked(f func(ctx context.Context, machine host.Host)) {
	m.lockWaiters = append(m.lockWaiters, f)
	m.model.loop.After(0, func() { m.serveLockWaiter() })
}

// serveLockWaiter reports whether a process outside Juju has the lock, or now takes it.
func (m *Machine) serveLockWaiter() bool {
	if m.lockedOutside || m.lockedBy != nil || len(m.lockWaiters) == 0 || !m.on {
		return m.lockedOutside
	}
	f := m.lockWaiters[0]
	m.lockWaiters = m.lockWaiters[1:]
	m.lockedOutside = true
	m.Go(func(ctx context.Context, machine host.Host) {
		f(ctx, machine)
		m.lockedOutside = false
		for _, u := range m.units {
			u.wake()
		}
	})
	return true
}

// yieldsLock reports that the unit must let another go first. Juju serves the waiters for the lock in their
// order, which the model follows where it matters: between a principal and its subordinates.
func (u *Unit) yieldsLock() bool {
	return slices.ContainsFunc(u.machine.units, func(other *Unit) bool {
		return other.ready && other.lastLocked < u.lastLocked && (other.principal == u || u.principal == other)
	})
}
