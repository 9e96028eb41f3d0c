package failover

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each row also fits every role below its own, so the rows show the order.
func TestDecideRole(t *testing.T) {
	for _, row := range []struct {
		name  string
		facts RoleFacts
		want  Role
	}{
		{"a removal outranks an upgrade", RoleFacts{Leaving: true, StoppedForUpgrade: true, Restoring: true, WantsToMove: true}, Leaving},
		{"only the upgrade touches a slurmctld that it has stopped", RoleFacts{StoppedForUpgrade: true, Restoring: true, WantsToMove: true}, Upgrading},
		{"a restore waits until the unit is ready", RoleFacts{Restoring: true, WantsToMove: true}, Unready},
		{"a standby finishes its restore first", RoleFacts{Ready: true, Restoring: true, WantsToMove: true}, Restoring},
		{"a primary moves no state during a restore", RoleFacts{Ready: true, Restoring: true, PlansCluster: true, WantsToMove: true}, Restoring},
		{"a standby never moves the state", RoleFacts{Ready: true, WantsToMove: true}, Standby},
		{"a primary moves a state that should lie elsewhere", RoleFacts{Ready: true, PlansCluster: true, WantsToMove: true}, Moving},
		{"otherwise the primary looks after the cluster", RoleFacts{Ready: true, PlansCluster: true}, Primary},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, DecideRole(row.facts)) })
	}
}
