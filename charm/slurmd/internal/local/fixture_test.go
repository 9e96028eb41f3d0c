package local

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormats(t *testing.T) {
	machinetest.CheckStored(t, ClaimFile, Claim{Node: "r1n01", Addresses: []string{"192.0.2.7"}, Servers: "192.0.2.1:6817"})
}
