package joining

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormats(t *testing.T) {
	machinetest.CheckStored(t, recordFile, record{
		Unit: "c/0", Node: Node{Name: "c-0", Parameters: "CPUs=2", RealMemory: 900, CPUs: 2, Wanted: true},
		Shown: "slurmd is starting", Since: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
	})
	machinetest.CheckStored(t, inServiceFile, "Q2W slurmctld:1 10.0.0.2 CPUs=2")
}
