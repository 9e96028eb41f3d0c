package scale

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// wait is what a pending job waits for.
type wait int

const (
	forNodes wait = iota
	// forOther is a hold, a dependency, a licence, a limit and the like.
	forOther
	// forEver is for a job that Slurm has found too large for its partition, even with the nodes that could be added.
	forEver
)

// requeueDelay is the longest that Slurm holds back a job that it has requeued, with its default settings.
const requeueDelay = 3 * time.Minute

func waitOf(job report.Request, now time.Time) wait {
	reason, detail, _ := strings.Cut(job.Reason, ",")
	switch {
	case job.Tied || strings.Contains(detail, "maintenance"):
		return forOther
	case reason == "PartitionNodeLimit" || reason == "PartitionConfig":
		return forEver
	case reason == "BeginTime" && job.Requeued && job.Eligible.Sub(now) <= requeueDelay:
		return forNodes
	case job.Eligible.Sub(now) > requeueDelay:
		return forOther
	case slices.Contains(nodeReasons, reason) || strings.HasPrefix(reason, "Nodes required for job are"):
		return forNodes
	}
	return forOther
}

// nodeReasons are Slurm's reasons for a wait that more nodes can end. No node is added for any other reason.
var nodeReasons = []string{"None", "Resources", "Priority", "ReqNodeNotAvail", "NodeDown", "BadConstraints", "Cleaning"}

func sharesPartition(job report.Request, node report.Capacity) bool {
	return slices.ContainsFunc(job.Partitions, func(name string) bool { return slices.Contains(node.Partitions, name) })
}

// nodesFor returns how many idle nodes of a kind a job needs, or [math.MaxInt] if none would do.
func nodesFor(job report.Request, node report.Capacity) int {
	if !sharesPartition(job, node) || !slurm.Satisfies(node.Features, job.Constraint) || !holds(node.Resources, job.PerNode) {
		return math.MaxInt
	}
	nodes := max(job.Nodes, ceilDiv(job.Total.CPUs, node.CPUs), ceilDiv(int(job.Total.Memory), int(node.Memory)))
	for name, count := range job.Total.Gres {
		nodes = max(nodes, ceilDiv(count, node.Gres[name]))
	}
	return nodes
}

func ceilDiv(need, each int) int {
	switch {
	case need == 0:
		return 0
	case each <= 0:
		return math.MaxInt
	}
	return (need + each - 1) / each
}

// shareOf returns what a job takes on each of its nodes.
func shareOf(job report.Request, nodes int) report.Resources {
	share := report.Resources{
		CPUs:   max(job.PerNode.CPUs, ceilDiv(job.Total.CPUs, nodes), 1),
		Memory: max(job.PerNode.Memory, int64(ceilDiv(int(job.Total.Memory), nodes))), Gres: map[string]int{},
	}
	maps.Copy(share.Gres, job.PerNode.Gres)
	for name, count := range job.Total.Gres {
		share.Gres[name] = max(share.Gres[name], ceilDiv(count, nodes))
	}
	return share
}

func holds(has, need report.Resources) bool {
	for name, count := range need.Gres {
		if has.Gres[name] < count {
			return false
		}
	}
	return has.CPUs >= need.CPUs && has.Memory >= need.Memory
}

func subtract(has, used report.Resources) report.Resources {
	left := report.Resources{CPUs: has.CPUs - used.CPUs, Memory: has.Memory - used.Memory, Gres: maps.Clone(has.Gres)}
	for name := range left.Gres {
		left.Gres[name] -= used.Gres[name]
	}
	return left
}
