package slurmtest

// Reaches reports whether this machine and another are both connected, and not severed from each other.
func (m *Machine) Reaches(other *Machine) bool { return m.reaches(other) }
