package upgrade

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestJobVersionsOfVersion1(t *testing.T) {
	machinetest.CheckStored(t, jobsFile, map[string]string{"41": "24.11.5"})
}
