package conffile

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// memoryShares holds each node's memory per CPU, from which a partition's DefMemPerCPU is chosen. Without that
// default, a job that does not ask for memory gets all of a node's.
type memoryShares struct {
	// usual is the share of the most common [shape]. others holds, by name, the nodes whose share differs.
	usual  share
	others map[string]share
}

type share struct{ perCPU, cpus int }

func shareOf(s *shape) share {
	return share{perCPU: nodeconf.MemoryPerCPU(s.params), cpus: max(int(nodeconf.CPUs(s.params)), 1)} //nolint:gosec // nodeconf limits the count of CPUs.
}

func sharesOf(shapes []*shape) memoryShares {
	if len(shapes) == 0 {
		return memoryShares{}
	}
	common := slices.MaxFunc(shapes, func(a, b *shape) int { return cmp.Compare(len(a.nodes), len(b.nodes)) })
	shares := memoryShares{usual: shareOf(common), others: map[string]share{}}
	for _, s := range shapes {
		if share := shareOf(s); share != shares.usual {
			for _, node := range s.nodes {
				shares.others[node.Name] = share
			}
		}
	}
	return shares
}

// least returns a partition's DefMemPerCPU: the smallest share among its nodes, lowered to fit MaxMemPerCPU and
// MaxMemPerNode. It returns "" if the operator has set a default.
func (m memoryShares) least(nodes []string, globals, partition slurmconf.Params) string {
	isDefault := func(p slurmconf.Param) bool { return p.Is("DefMemPerCPU", "DefMemPerNode") }
	if len(nodes) == 0 || slices.ContainsFunc(globals, isDefault) || slices.ContainsFunc(partition, isDefault) {
		return ""
	}
	limits := globals
	if partition.Get("MaxMemPerCPU")+partition.Get("MaxMemPerNode") != "" {
		limits = partition
	}
	limit := func(key string) int {
		megabytes, _ := strconv.Atoi(limits.Get(key))
		return cmp.Or(megabytes, math.MaxInt)
	}
	least := limit("MaxMemPerCPU")
	perNode := limit("MaxMemPerNode")
	for _, name := range nodes {
		share, unusual := m.others[name]
		if !unusual {
			share = m.usual
		}
		least = min(least, share.perCPU, perNode/max(share.cpus, 1))
	}
	return strconv.Itoa(max(least, 1))
}
