package membership_test

import (
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// A node that nobody wants any more is drained, and stays defined for the sake of its job.
func ExamplePlan() {
	desired := membership.Desired{Complete: true, Partitions: []membership.PartitionSpec{{Name: "compute"}}}
	observed := membership.Observed{
		Known:      true,
		Nodes:      []slurm.Node{{Name: "compute-2", State: slurm.NodeMixed, Partitions: []string{"compute"}}},
		Partitions: []slurm.Partition{{Name: "compute", State: slurm.PartitionUp}},
		Jobs:       []slurm.Job{{ID: "41", State: slurm.Running, Nodes: "compute-2"}},
	}

	result := membership.Plan(desired, observed, membership.Ledger{}, time.Now())

	step := result.Steps[0]
	node := result.Nodes[0]
	fmt.Println(step.Action, step.Nodes, step.Reason)
	fmt.Println(node.Name, "is", node.Phase, "for job", node.Blockers[0].Job.ID)
	fmt.Println("defined:", result.Layout.Nodes[0].Name)
	// Output:
	// drain [compute-2] muster: leaving
	// compute-2 is draining for job 41
	// defined: compute-2
}
