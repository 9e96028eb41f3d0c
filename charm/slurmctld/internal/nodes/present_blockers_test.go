package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestEachBlockerNamesItsWayOut(t *testing.T) {
	job := func(job slurm.Job) membership.Blocker { return membership.Blocker{Job: &job} }
	unseen := membership.Blocker{Job: &slurm.Job{State: slurm.Running, Batch: true, Requeue: true}, Unseen: true}
	for _, test := range []struct {
		name    string
		blocker membership.Blocker
		ofNode  bool
		want    string
	}{
		{"a reservation is the operator's to change", membership.Blocker{Reservation: &slurm.Reservation{}}, true, "change or delete it with scontrol"},
		{"a job that may have run on the node is waited for", unseen, true, "wait: it is ending"},
		{"so is one that may name the partition", unseen, false, "would die with it"},
		{"a finished job's record ages out", job(slurm.Job{State: slurm.Completed, Batch: true, Requeue: true}), true, "after MinJobAge"},
		{"a pending job that requires the node cannot move", job(slurm.Job{State: slurm.Pending}), true, "change its ReqNodeList"},
		{"a pending job can leave a partition", job(slurm.Job{State: slurm.Pending}), false, "run evict TARGET"},
		{"a batch job can be requeued", job(slurm.Job{State: slurm.Running, Batch: true, Requeue: true}), true, "requeue it with evict TARGET"},
		{"any other job would have to be cancelled", job(slurm.Job{State: slurm.Running, Requeue: true}), true, "would need cancel=true"},
	} {
		t.Run(test.name, func(t *testing.T) {
			blocked := describeBlockers([]membership.Blocker{test.blocker}, "TARGET", test.ofNode)
			require.Len(t, blocked.Blockers, 1)
			assert.Contains(t, blocked.Blockers[0].Remedy, test.want)
		})
	}
}
