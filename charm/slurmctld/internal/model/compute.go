package model

import (
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
)

// Compute is what the compute applications ask for, without the units and applications that were set aside.
type Compute struct {
	// Unsure is why Juju's list of units may be incomplete. No node joins or leaves while it is set.
	Unsure string
	// Applications holds those that have published their partition, the oldest first.
	Applications []Application
	// These applications and units are staying, but have published nothing usable.
	UndecidedPartitions, UndecidedUnits []string
	// InContainer says of each member's node whether it is in a container.
	InContainer map[string]bool
	// HasOlderSlurm is set if a member runs an earlier release of Slurm than this unit.
	HasOlderSlurm bool
	// HasGPUs is set if a member has any.
	HasGPUs bool
	// LacksLaunchers is set if a member's charm must be refreshed before it can run the site's scripts.
	LacksLaunchers bool
}

// Application is one compute application.
type Application struct {
	Name       string
	RelationID int
	Partition  slurmd.Partition
	Members    []membership.Member
}
