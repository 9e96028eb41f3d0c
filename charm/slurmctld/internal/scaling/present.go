package scaling

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Demand tells an autoscaler what an application has, what its next node would have, and which queued jobs either could serve.
func Demand(f Facts, queue Queue, layout membership.Layout, jobs []slurm.Job) *report.Demand {
	scaled := f.Record[f.Asked]
	demand := &report.Demand{Max: scaled.Max, Memory: scaled.Memory, Jobs: []report.Request{}}
	demand.Nodes = nodeLoads(queue, layout)
	demand.Next = nextNode(f, layout)

	served := map[string]bool{f.Asked: true}
	if demand.Next != nil {
		for _, name := range demand.Next.Partitions {
			served[name] = true
		}
	}
	for _, node := range demand.Nodes {
		for _, name := range node.Partitions {
			served[name] = true
		}
	}
	running := map[uint32]int{}
	for i := range jobs {
		if jobs[i].State.Alive() {
			running[jobs[i].Family]++
		}
	}
	for _, request := range queue.Requests {
		if request.TaskLimit > 0 {
			request.Tasks = min(request.Tasks, request.TaskLimit-running[request.Family])
			running[request.Family] += request.Tasks
		}
		if request.Tasks > 0 && slices.ContainsFunc(request.Partitions, func(name string) bool { return served[name] }) {
			demand.Jobs = append(demand.Jobs, describeRequest(request))
		}
	}
	return demand
}

// nextNode returns nil if the application has never had a node.
func nextNode(f Facts, layout membership.Layout) *report.Capacity {
	at := slices.IndexFunc(layout.Spares, func(spares membership.Spares) bool { return spares.Application == f.Asked })
	if at < 0 {
		return nil
	}
	shape := nextShapes(f)[f.Asked]
	next := capacity(shape.Resources, shape.Labels)
	for _, partition := range layout.Partitions {
		if slices.Contains(layout.Spares[at].Partitions, partition.Name) && startsJobs(partition) {
			next.Partitions = append(next.Partitions, partition.Name)
		}
	}
	return &next
}

func startsJobs(partition membership.LayoutPartition) bool {
	return partition.State == slurm.PartitionUp || partition.State == slurm.PartitionDrain
}

// capacity reads the keys of a node, which have been checked before.
func capacity(resources, labels string) report.Capacity {
	records, _ := slurmconf.Parse(resources + " " + labels)
	keys := slices.Concat(records...)
	memory, _ := strconv.ParseInt(keys.Get("RealMemory"), 10, 64)
	kept, _ := strconv.ParseInt(keys.Get("MemSpecLimit"), 10, 64)
	return report.Capacity{
		Resources: report.Resources{CPUs: int(nodeconf.CPUs(keys)), Memory: memory - kept, Gres: slurm.CountGres(keys.Get("Gres"))}, //nolint:gosec // The rules bound it.
		Features:  strings.FieldsFunc(keys.Get("Features"), func(r rune) bool { return r == ',' }),
	}
}

func nodeLoads(queue Queue, layout membership.Layout) []report.NodeLoad {
	defined := map[string]membership.Definition{}
	partitions := map[string][]string{}
	reserved := map[string]bool{}
	for _, node := range layout.Nodes {
		defined[node.Name] = node.Definition
	}
	for _, partition := range layout.Partitions {
		for _, name := range partition.Nodes {
			if startsJobs(partition) {
				partitions[name] = append(partitions[name], partition.Name)
			}
		}
	}
	for _, reservation := range queue.Reservations {
		names, _ := hostlist.Expand(reservation.Nodes)
		for _, name := range names {
			reserved[name] = reserved[name] || !reservation.AllNodes
		}
	}
	loads := []report.NodeLoad{}
	for _, load := range queue.Loads {
		has := capacity(defined[load.Name].Resources, defined[load.Name].Labels)
		has.Partitions = partitions[load.Name]
		loads = append(loads, report.NodeLoad{
			Name: load.Name, Capacity: has, Used: report.Resources{CPUs: load.CPUs, Memory: load.Memory, Gres: load.Gres},
			LastBusy: load.LastBusy.UTC(), Reserved: reserved[load.Name],
		})
	}
	return loads
}

func describeRequest(r slurm.Request) report.Request {
	return report.Request{
		ID: r.ID, Count: r.Tasks, Partitions: r.Partitions, Reason: r.Reason, Eligible: r.Eligible.UTC(), Requeued: r.Restarts > 0,
		Tied: r.Reservation != "" || r.RequiredNodes != "", Nodes: max(r.Nodes, 1), Constraint: r.Constraint,
		// A job that asks for no amount of memory takes all of it.
		Exclusive: r.Exclusive || r.MemoryPerCPU+r.MemoryPerNode == 0,
		PerNode:   report.Resources{CPUs: r.CPUsPerNode, Memory: max(r.MemoryPerNode, r.MemoryPerCPU*int64(r.CPUsPerNode)), Gres: r.GresPerNode},
		Total:     report.Resources{CPUs: r.CPUs, Memory: r.MemoryPerCPU * int64(r.CPUs), Gres: r.GresPerJob},
	}
}
