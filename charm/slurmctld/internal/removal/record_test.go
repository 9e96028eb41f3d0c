package removal

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestRecordOfVersion1(t *testing.T) {
	epoch := time.Unix(0, 0).UTC()
	machinetest.CheckStored(t, recordOnDisk, Record{
		Instance: "4f1c slurmctld/0", Began: epoch, Alone: true, Closed: map[string]slurm.PartitionState{"batch": slurm.PartitionUp},
		Cleared: true, Last: true, Servers: []string{"192.0.2.2:6817"},
	})
}
