package scaling

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
)

func TestStoredScaling(t *testing.T) {
	added := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	later := added.Add(report.Lease)
	machinetest.CheckStored(t, Stored.File(state.Store{}), Record{"compute": {
		Max: 8, Next: Shape{Resources: "CPUs=4 RealMemory=16000", Labels: "Features=fast", SiteOnly: true}, Holder: "a", Until: later,
		Memory: report.ScalingMemory{Coming: map[string]time.Time{"compute/3": added}, Failures: 2, RetryAt: later},
	}})
}
