package pass

// Remembered is what a new primary needs if the state is lost. The primary keeps it in its own databag of the peer
// relation, and the leader copies it to the application's, which outlives every unit.
type Remembered struct {
	// Unit is the primary that it comes from.
	Unit string `juju:"remembered-by"`
	// NextJobID is rounded down to a [JobIDBlock].
	NextJobID uint32 `juju:"next-job-id,omitempty"`
	// Drains gives, for each reason, the hostlist of the nodes that an operator has taken out of service.
	Drains map[string]string `juju:"drains,omitempty"`
	// Related is as in [UnitState].
	Related bool `juju:"related,omitempty"`
}

// Remember sets the unit's own copy, or with ForApplication the application's.
type Remember struct {
	Why
	Remembered     Remembered
	ForApplication bool
}
