package hardware

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormats(t *testing.T) {
	machinetest.CheckStored(t, detectionFile, detection{Output: "NodeName=a CPUs=2\n", GPUFiles: []string{"/dev/nvidia0"}})
}
