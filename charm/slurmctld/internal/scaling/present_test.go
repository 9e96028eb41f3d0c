package scaling

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestDemandCountsTheJobsThatTheApplicationCouldStart(t *testing.T) {
	layout := membership.Layout{Partitions: []membership.LayoutPartition{
		{Name: "site", State: slurm.PartitionUp, Nodes: []string{"c-0"}},
		{Name: "paused", State: slurm.PartitionDown, Nodes: []string{"c-0"}},
		{Name: "gpu", State: slurm.PartitionUp, Nodes: []string{"gpu-0"}},
	}}
	running := []slurm.Job{{Family: 7, State: slurm.Running}, {Family: 7, State: slurm.Running}, {Family: 7, State: slurm.Completed}}
	for _, test := range []struct {
		name, partition  string
		taskLimit, count int
	}{
		{"each task in its own partition counts", "c", 0, 10},
		{"so does each in a partition over its nodes", "site", 0, 10},
		{"a partition that starts no jobs adds nothing", "paused", 0, 0},
		{"another application's partition adds nothing", "gpu", 0, 0},
		{"an array counts up to its limit, less the tasks that run", "c", 5, 3},
		{"an array at its limit adds nothing", "c", 2, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := slurm.Request{Tasks: 10, TaskLimit: test.taskLimit}
			request.Family = 7
			request.Partitions = []string{test.partition}
			queue := Queue{Requests: []slurm.Request{request}, Loads: []slurm.Load{{Name: "c-0"}}}
			count := 0
			for _, job := range Demand(Facts{Asked: "c"}, queue, layout, running).Jobs {
				count += job.Count
			}
			assert.Equal(t, test.count, count)
		})
	}
}
