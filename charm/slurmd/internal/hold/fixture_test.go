package hold

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormats(t *testing.T) { machinetest.CheckStored(t, allocatedFile, true) }
