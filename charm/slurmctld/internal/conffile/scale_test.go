package conffile_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// scale is a steady cluster with five job records a node, and one node in a hundred leaving.
type scale struct {
	desired  membership.Desired
	observed membership.Observed
	ledger   membership.Ledger
}

func newScale(nodes int) scale {
	now := time.Now()
	s := scale{
		desired:  membership.Desired{Complete: true, Partitions: []membership.PartitionSpec{{Name: "c"}}},
		observed: membership.Observed{Known: true, Partitions: []slurm.Partition{{Name: "c", State: slurm.PartitionUp}}},
	}
	partitions := []string{"c"}
	for i := range nodes {
		name := "c-" + strconv.Itoa(i)
		s.desired.Members = append(s.desired.Members, membership.Member{
			Name: name, Unit: "c/" + strconv.Itoa(i), Partition: "c", Configured: true, Health: membership.Healthy,
			Definition: membership.Definition{Hostname: "h" + name, Address: fmt.Sprintf("10.0.%d.%d", i/250, i%250), Resources: "CPUs=8 RealMemory=900"},
		})
		s.observed.Nodes = append(s.observed.Nodes, slurm.Node{Name: name, State: slurm.NodeMixed, Partitions: partitions, SlurmdStartTime: now})
		for j := range 5 {
			id := uint32(5*i + j + 1)
			s.observed.Jobs = append(s.observed.Jobs, slurm.Job{ID: fmt.Sprint(id), Number: id, Family: id, State: slurm.Running, Nodes: name, Partitions: partitions})
		}
	}
	first := membership.Plan(s.desired, s.observed, membership.Ledger{}, now)
	s.ledger = first.Ledger
	s.observed.Defined = first.Layout
	s.observed.LayoutID = first.Layout.ID()
	s.desired.Members = s.desired.Members[nodes/100:]
	return s
}

func BenchmarkPlanAndRender(b *testing.B) {
	scales := [2]scale{newScale(1_000), newScale(10_000)}
	var took, allocated [2]float64
	for b.Loop() {
		for i, s := range scales {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			_, _, err := conffile.Source{Values: conffile.Values{ClusterName: "hpc"}, Layout: membership.Plan(s.desired, s.observed, s.ledger, start).Layout}.Render()
			took[i] += time.Since(start).Seconds()
			runtime.ReadMemStats(&after)
			allocated[i] += float64(after.TotalAlloc - before.TotalAlloc)
			require.NoError(b, err)
		}
	}
	b.ReportMetric(1e3*took[0]/float64(b.N), "ms-1k")
	b.ReportMetric(1e3*took[1]/float64(b.N), "ms-10k")
	b.ReportMetric(took[1]/took[0], "time-ratio")
	b.ReportMetric(allocated[1]/allocated[0], "memory-ratio")
}
