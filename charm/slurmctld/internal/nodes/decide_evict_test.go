package nodes

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// evict decides the action in a cluster whose node c-0 is drained, and whose node c-1 is in service.
func evict(params EvictParams, jobs ...slurm.Job) (*Evict, error) {
	cluster := clusterOf(statusOf(membership.NodeStatus{OutBy: membership.ByOperator}), membership.NodeStatus{Name: "c-1", Seen: &slurm.Node{}})
	cluster.facts.Slurm.Jobs = jobs
	cluster.facts.Slurm.Partitions = []slurm.Partition{
		{Name: "old", State: slurm.PartitionDrain}, {Name: "new", State: slurm.PartitionUp},
		{Name: "paused", State: slurm.PartitionDown}, {Name: "closed", State: slurm.PartitionInactive},
	}
	return DecideEvict(params, &state.Disk{}, fact.Known(cluster))
}

func TestEvictRefusesWhatWouldNotWork(t *testing.T) {
	for _, test := range []struct {
		name    string
		params  EvictParams
		refusal string
	}{
		{"it needs a target", EvictParams{Nodes: " "}, "give either nodes or partition"},
		{"it takes only one target", EvictParams{Nodes: "c-0", Partition: "old"}, "give either nodes or partition"},
		{"the node must exist", EvictParams{Nodes: "c-9"}, "nodes: Slurm has no c-9"},
		{"every node must be out of service", EvictParams{Nodes: "c-[0-1]"}, "nodes: c-1 is in service"},
		{"a dry run may look at a node in service", EvictParams{Nodes: "c-1", DryRun: true}, ""},
		{"the partition must exist", EvictParams{Partition: "none", MoveTo: "none"}, `partition: Slurm has no "none"`},
		{"the new partition must exist", EvictParams{Partition: "old", MoveTo: "none"}, `move-to: Slurm has no partition "none"`},
		{"the new partition must be another", EvictParams{Partition: "old", MoveTo: "old"}, "move-to: that is the partition to clear"},
		{"the new partition must take jobs", EvictParams{Partition: "old", MoveTo: "closed"}, "move-to: closed takes no jobs"},
		{"a partition that is DOWN takes jobs", EvictParams{Partition: "old", MoveTo: "paused"}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := evict(test.params)
			if test.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.refusal)
			}
		})
	}
}

func TestEvictTakesTheGentlestWayAndCancelsOnlyIfAsked(t *testing.T) {
	type job = slurm.Job
	old := []string{"old"}
	batch := job{State: slurm.Running, Nodes: "c-[0-1]", Partitions: old, Batch: true, Requeue: true}
	pinnedBatch := job{State: slurm.Running, Nodes: "c-0", RequiredNodes: "c-0", Partitions: old, Batch: true, Requeue: true}
	noRequeue := job{State: slurm.Running, Nodes: "c-0", Partitions: old, Batch: true}
	pending := job{State: slurm.Pending, Partitions: old}
	pinned := job{State: slurm.Pending, RequiredNodes: "c-0", Partitions: old}
	node := EvictParams{Nodes: "c-0"}
	nodeOrCancel := EvictParams{Nodes: "c-0", Cancel: true}
	move := EvictParams{Partition: "old", MoveTo: "new"}
	moveOrCancel := EvictParams{Partition: "old", MoveTo: "new", Cancel: true}
	for _, test := range []struct {
		name   string
		params EvictParams
		job    job
		want   string
	}{
		{"a batch job is requeued", node, batch, "would be requeued"},
		{"a job that can be requeued is not cancelled", nodeOrCancel, batch, "would be requeued"},
		{"a suspended job is requeued", node, job{State: slurm.Suspended, Nodes: "c-0", Batch: true, Requeue: true}, "would be requeued"},
		{"a job that forbids a requeue is left", node, noRequeue, "left: it cannot be requeued; wait for it, or give cancel=true"},
		{"an interactive job is left", node, job{State: slurm.Running, Nodes: "c-0", Requeue: true}, "left: it cannot be requeued; wait for it, or give cancel=true"},
		{"cancel ends a job that cannot be requeued", nodeOrCancel, noRequeue, "would be cancelled"},
		{"a completing job is not cancelled", nodeOrCancel, job{State: slurm.Completing, Nodes: "c-0"}, "left: it is ending by itself"},
		{"a running job that requires the node is requeued, and still blocks", nodeOrCancel, pinnedBatch, "would be requeued: it requires these nodes, so it still blocks them"},
		{"a pending job that requires the node cannot move", EvictParams{Nodes: "c-0", MoveTo: "new"}, pinned,
			"left: it requires these nodes; change its ReqNodeList with scontrol, or give cancel=true"},
		{"cancel ends that job", nodeOrCancel, pinned, "would be cancelled"},
		{"a job on another node is not touched", nodeOrCancel, job{State: slurm.Running, Nodes: "c-1", Partitions: old}, ""},
		{"a pending job does not block a node", nodeOrCancel, pending, ""},
		{"a finished job is not touched", nodeOrCancel, job{State: slurm.Completed, Nodes: "c-0"}, ""},

		{"a pending job moves", move, pending, "would be moved to new"},
		{"a job that can move is not cancelled", moveOrCancel, pending, "would be moved to new"},
		{"a job keeps its other partitions", move, job{State: slurm.Pending, Partitions: []string{"new", "old", "paused"}}, "would be moved to paused,new"},
		{"a running job is requeued and moves", move, batch, "would be requeued and moved to new"},
		{"a job that goes on running does not move", move, noRequeue, "left: it cannot be requeued; wait for it, or give cancel=true"},
		{"without move-to a requeued job stays in the partition", EvictParams{Partition: "old"}, batch, "would be requeued: it stays in the partition; give move-to"},
		{"without move-to a pending job is left", EvictParams{Partition: "old"}, pending, "left: give move-to, or cancel=true"},
		{"a job of another partition is not touched", moveOrCancel, job{State: slurm.Running, Nodes: "c-0", Partitions: []string{"paused"}}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			decided, err := evict(test.params, test.job)
			require.NoError(t, err)
			result, err := decided.Result(true)
			require.NoError(t, err)
			_, outcome, _ := strings.Cut(result.Jobs, "): ")
			assert.Equal(t, test.want, outcome)
		})
	}
}

func TestArrayCountsAsMovedOnlyIfNoTaskStaysBehind(t *testing.T) {
	for taskState, want := range map[slurm.JobState]map[uint32][]string{slurm.Running: {}, slurm.Completed: {7: {"new"}}} {
		decided, err := evict(EvictParams{Partition: "old", MoveTo: "new"},
			slurm.Job{ID: "7_1", Family: 7, State: taskState, Partitions: []string{"old"}},
			slurm.Job{ID: "7_[2-9]", Family: 7, State: slurm.Pending, Partitions: []string{"old"}})
		require.NoError(t, err)
		assert.Equal(t, want, decided.Moved, "beside a task that is %s", taskState)
	}
}

func TestEvictFailsIfSlurmRefusesAnyJob(t *testing.T) {
	done := Evict{
		Evictions: []Eviction{{Job: slurm.Job{Number: 1}, Requeue: true}, {Job: slurm.Job{Number: 2}, Cancel: true}, {Note: "it is ending by itself"}},
		Errs:      []error{nil, errors.New("access denied"), nil},
	}
	result, err := done.Result(false)
	assert.ErrorContains(t, err, "1 job could not be evicted")
	assert.Equal(t, "1 evicted, 1 left, 1 failed", result.Summary)
	assert.Contains(t, result.Jobs, "was to be cancelled, but: access denied")
	assert.Equal(t, []uint32{1}, done.Requeued())
}
