package slurmtest

import "slices"

// Reaches reports whether this machine and another are both connected, and not severed from each other.
func (m *Machine) Reaches(other *Machine) bool { return m.reaches(other) }

// FinishTakeover is the end of scontrol takeover, which has shut the primary down. The standby on this
// machine takes control without waiting for the timeout, unless a primary has started again.
func (m *Machine) FinishTakeover() {
	c := m.cluster
	c.change(func() {
		at := slices.IndexFunc(c.standbys, func(b *standby) bool { return b.machine == m })
		if at < 0 || c.controller != nil {
			return
		}
		successor := c.standbys[at]
		c.standbys = slices.Delete(c.standbys, at, at+1)
		_ = c.takeControl(m, successor.config, successor.keys)
	})
}
