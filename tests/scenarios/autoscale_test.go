package scenarios

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestSparesStandInForTheNodesToCome(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	setParameters(cluster, "PartitionName=wide Nodes=compute")
	cluster.Run(controller, "set-scaling", values{"application": " Compute", "max": 3})
	assertAtRest(t, cluster)
	assert.Contains(t, slurmConf(cluster), "PartitionName=wide Nodes=_next-compute-[1-2],compute-0 ")
	assert.Len(t, cluster.Plan().Nodes, 1)

	cluster.Model.RemoveUnit("compute/0")
	cluster.Until("the node has gone", func() bool { return !strings.Contains(slurmConf(cluster), "=compute-0") })
	assertAtRest(t, cluster)
	assert.Regexp(t, `NodeName=_next-compute-\[1-3\] .* CPUs=4 .*State=FUTURE\n`, slurmConf(cluster))
	job := cluster.Submit("--partition=wide")
	cluster.Machine(controller).Reboot()
	cluster.Model.AddUnit("compute")
	cluster.Until("the job runs", func() bool { return cluster.Job(job).State == slurm.Running })
	assert.Equal(t, "compute-1", cluster.Job(job).Nodes)

	cluster.Run(controller, "set-scaling", values{"application": "compute", "max": 0})
	assertAtRest(t, cluster)
	assert.NotContains(t, slurmConf(cluster), "_next")
	assertUndisturbed(t, cluster, job)
}

func TestOneAutoscalerAtATimeHasTheLease(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	ask := func(holder string, release bool) string {
		return cluster.Run(controller, "set-scaling", values{"application": "compute", "max": 1, "holder": holder, "release": release})["holder"]
	}
	assert.Equal(t, "a", ask("a", false))
	assert.Equal(t, "a", ask("b", false))
	assert.Equal(t, "a", ask("b", true), "only the holder can release the lease")
	assert.Empty(t, ask("a", true))
	assert.Equal(t, "b", ask("b", false))
	cluster.Advance(report.Lease)
	assert.Equal(t, "a", ask("a", false))
	assert.Contains(t, cluster.Try(controller, "set-scaling", values{"application": "typo", "max": 1}).Message, "is not related")
}
