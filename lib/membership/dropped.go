package membership

import (
	"slices"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Dropped is the nodes and partitions that Slurm has, and that a plan's layout leaves out.
type Dropped struct{ Nodes, Partitions []string }

// Empty reports that nothing is dropped.
func (d Dropped) Empty() bool { return len(d.Nodes)+len(d.Partitions) == 0 }

// NamedBy reports whether a job or a reservation names a dropped node or partition. Neither a closed partition nor a node
// outside every partition can get a job, but Slurm accepts a reservation for both, and a held job that names the node.
func (d Dropped) NamedBy(jobs []slurm.Job, reservations []slurm.Reservation) bool {
	names := func(list string) bool {
		return list != "" && slices.ContainsFunc(d.Nodes, func(node string) bool {
			found, _ := hostlist.Contains(list, node)
			return found
		})
	}
	for i := range jobs {
		if names(jobs[i].RequiredNodes) {
			return true
		}
	}
	return slices.ContainsFunc(reservations, func(r slurm.Reservation) bool {
		return !r.AllNodes && names(r.Nodes) || slices.Contains(d.Partitions, r.Partition)
	})
}

func (p *planner) dropped() (d Dropped) {
	for _, n := range p.nodes {
		if n.dropped && n.seen != nil {
			d.Nodes = append(d.Nodes, n.name)
		}
	}
	for _, part := range p.partitions {
		if part.dropped && part.seen != nil {
			d.Partitions = append(d.Partitions, part.name)
		}
	}
	return d
}
