package present

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// ScalingResult is what the set-scaling action returns.
type ScalingResult struct {
	Holder string `juju:"holder"`
	// Primary is as in [PlanResult].
	Primary string `juju:"primary"`
}

// Scaling says whose turn it is.
func Scaling(w *pass.World, d *pass.Decision, outcome pass.Outcome) (ScalingResult, error) {
	return ScalingResult{Holder: d.Answer, Primary: w.Primary()}, cmp.Or(d.Err, outcome.Err)
}

func demand(w *pass.World, cluster *pass.Cluster, application string) (*report.Demand, error) {
	if w.Queue.Err != nil {
		return nil, w.Queue.Err
	}
	record, queue := w.Disk.Scaling[application], w.Queue.Value
	found := &report.Demand{Max: record.Max, Memory: record.Memory, KeepsMachines: true, Nodes: nodeLoads(queue, cluster.Layout), Jobs: []report.Request{}}
	served := map[string]bool{application: true}
	for _, spares := range cluster.Layout.Spares {
		if shape := cluster.Shapes[application]; spares.Application == application {
			next := capacity(shape.Resources, shape.Labels)
			for _, partition := range cluster.Layout.Partitions {
				if slices.Contains(spares.Partitions, partition.Name) && startsJobs(partition) {
					next.Partitions, served[partition.Name] = append(next.Partitions, partition.Name), true
				}
			}
			found.Next = &next
		}
	}
	for _, node := range found.Nodes {
		for _, name := range node.Partitions {
			served[name] = true
		}
	}
	alive := map[uint32]int{}
	for i := range w.Slurm.Jobs {
		if job := &w.Slurm.Jobs[i]; job.State.Alive() {
			alive[job.Family]++
		}
	}
	for _, request := range queue.Requests {
		if request.TaskLimit > 0 {
			request.Tasks = min(request.Tasks, request.TaskLimit-alive[request.Family])
			alive[request.Family] += request.Tasks
		}
		if request.Tasks > 0 && slices.ContainsFunc(request.Partitions, func(name string) bool { return served[name] }) {
			found.Jobs = append(found.Jobs, describeRequest(request))
		}
	}
	return found, nil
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
		Resources: report.Resources{CPUs: int(settings.CPUs(keys)), Memory: memory - kept, Gres: slurm.CountGres(keys.Get("Gres"))}, //nolint:gosec // The rules bound it.
		Features:  strings.FieldsFunc(keys.Get("Features"), func(r rune) bool { return r == ',' }),
	}
}

func nodeLoads(queue pass.Queue, layout membership.Layout) []report.NodeLoad {
	defined, partitions, reserved := map[string]membership.Definition{}, map[string][]string{}, map[string]bool{}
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
