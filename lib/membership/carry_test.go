package membership

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParkedMaintenanceIsCarriedOverAsAMaintenance(t *testing.T) {
	earlier := Ledger{ledgerData{Version: 1, Nodes: map[string]*nodeRecord{"n": {}}}}
	later := Ledger{ledgerData{Version: 1, Parked: map[string]parkedReason{"n": {Reason: CauseMaintenance.Reason("bios")}}}}
	assert.Equal(t, &nodeRecord{Maintenance: true, Tag: "bios"}, earlier.CarryOver(later).data.Nodes["n"])
}
