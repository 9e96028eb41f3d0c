package daemon

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormat(t *testing.T) {
	machinetest.CheckStored(t, ClientSocket.file(), claim{Unit: "compute/0", CharmDir: "/charm"})
	machinetest.CheckStored(t, ServedFile, Served{Node: "compute-0", Cluster: "secret:abc"})
}
