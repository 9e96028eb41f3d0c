// Package failover decides the unit's role: which controller is the primary, which stand by, and where the state lies.
// Its package guard keeps two from both being in control.
package failover

// Role is what a unit does in one pass. Every pass works it out anew.
//
//	Unready ──▶ Primary ◀──▶ Moving
//	   │         ▲   ▲
//	   │         │   └─────▶ Restoring      Any role ◀──▶ Upgrading
//	   │         ▼               ▲          Any role ───▶ Leaving
//	   └─────▶ Standby ◀─────────┘
type Role string

// The roles, in the order in which they take precedence.
const (
	// Leaving is a unit that Juju is removing. It waits until its going loses nothing.
	Leaving Role = "leaving"
	// Upgrading is a unit whose slurmctld an upgrade has stopped. Only the upgrade may start it.
	Upgrading Role = "upgrading"
	// Unready is a unit that does not know the primary, or lacks Slurm or the keys.
	Unready Role = "unready"
	// Restoring is a unit with an unfinished restore or last backup.
	Restoring Role = "restoring"
	// Standby is any unit but the primary. Only on shared storage does it run a slurmctld, which can take over.
	Standby Role = "standby"
	// Moving is a primary whose state should lie elsewhere. It looks after the cluster too.
	Moving Role = "moving"
	// Primary is the unit that looks after the cluster.
	Primary Role = "primary"
)

// RoleFacts is what the role follows from.
type RoleFacts struct {
	Leaving           bool
	StoppedForUpgrade bool
	Ready             bool
	Restoring         bool
	// PlansCluster is set on the primary, and on a standby that shows the primary's plan.
	PlansCluster bool
	WantsToMove  bool
}

// DecideRole returns the first role that fits.
func DecideRole(f RoleFacts) Role {
	switch {
	case f.Leaving:
		return Leaving
	case f.StoppedForUpgrade:
		return Upgrading
	case !f.Ready:
		return Unready
	case f.Restoring:
		return Restoring
	case !f.PlansCluster:
		return Standby
	case f.WantsToMove:
		return Moving
	}
	return Primary
}
