package conffile

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func setsMemory(params slurmconf.Params) bool {
	return slices.ContainsFunc(params, func(p slurmconf.Param) bool {
		return p.Is("DefMemPerCPU", "DefMemPerNode", "MaxMemPerCPU", "MaxMemPerNode")
	})
}

// memoryShares holds each node's memory for jobs, per CPU. Without such a default, a job that asks
// for no memory takes all of it.
type memoryShares struct {
	// usual is the share of the most common shape, and others holds the nodes of any other.
	usual  int
	others map[string]int
}

func sharesOf(shapes []*shape) memoryShares {
	if len(shapes) == 0 {
		return memoryShares{}
	}
	common := slices.MaxFunc(shapes, func(a, b *shape) int { return cmp.Compare(len(a.nodes), len(b.nodes)) })
	shares := memoryShares{usual: settings.MemoryPerCPU(common.params), others: map[string]int{}}
	for _, s := range shapes {
		if share := settings.MemoryPerCPU(s.params); share != shares.usual {
			for _, node := range s.nodes {
				shares.others[node.Name] = share
			}
		}
	}
	return shares
}

func (m memoryShares) least(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	least := math.MaxInt
	for _, name := range nodes {
		share, unusual := m.others[name]
		if !unusual {
			share = m.usual
		}
		least = min(least, share)
	}
	return strconv.Itoa(max(least, 1))
}
