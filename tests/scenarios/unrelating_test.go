package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func TestUnitThatWasUnrelatedFirstKeepsItsJob(t *testing.T) {
	for name, remove := range map[string]func(*jujutest.Model){
		"units": func(m *jujutest.Model) {
			m.RemoveUnit("compute/0")
			m.RemoveUnit("compute/1")
		},
		"application": func(m *jujutest.Model) { m.RemoveApplication("compute") },
	} {
		t.Run(name, func(t *testing.T) {
			onEachJuju(t, func(t *testing.T, juju option) {
				cluster := newCluster(t, juju, withNodes("compute", 2))
				job := cluster.Submit("--nodes=2", "--no-requeue")
				cluster.Model.RemoveRelation(controllerApp, "compute")
				cluster.Advance(10 * time.Minute)
				remove(cluster.Model)
				cluster.Advance(20 * time.Minute)
				assertUndisturbed(t, cluster, job)
				assert.Contains(t, cluster.Status("compute/1"), "maintenance: waiting for job 1 (no time limit); to requeue: ")

				cluster.Finish(job)
				cluster.UntilGone("compute", "compute-0", "compute-1")
				assert.Empty(t, cluster.Model.Units("compute"))
			})
		})
	}
}

func TestRemovedRelationLastsAsLongAsItsJobs(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 1, values{"drain-timeout": "5m"}))
	job := cluster.Submit()
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.Advance(20 * time.Minute)
	assertUndisturbed(t, cluster, job)
	assert.Equal(t, "maintenance: waiting for job 1 (no time limit); "+
		"to relate again, first run: `juju remove-relation --force slurmctld compute`", cluster.Status("compute/0"))

	cluster.Finish(job)
	cluster.Advance(time.Minute)
	assert.Nil(t, cluster.Model.Relation(controllerApp, "compute"))
	cluster.UntilGone("compute", "compute-0")
	cluster.Until("slurmd has stopped", func() bool { return !cluster.Machine("compute/0").System.Running("slurmd") })
}

func TestDrainTimeoutOfAnUnrelatedUnitRunsFromItsRemoval(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 1, values{"drain-timeout": "10m"}))
	job := cluster.Submit()
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.Advance(20 * time.Minute)
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(9 * time.Minute)
	assertUndisturbed(t, cluster, job)

	cluster.Tolerate(slurmtest.NodeSetDown)
	cluster.Advance(4 * time.Minute)
	assert.Equal(t, 1, cluster.Job(job).Restarts)
	assert.Empty(t, cluster.Model.Units("compute"))
}

func TestStayInARemovedRelationCanBeKilled(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.Advance(time.Minute)
	cluster.Model.Unit("compute/0").Kill()
	cluster.Advance(5 * time.Minute)
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(20 * time.Minute)
	assertUndisturbed(t, cluster, job)
}

func TestNodeThatKnowsFirstOfItsRelationsEndStaysDrained(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit()
	cluster.Advance(time.Minute)
	before := len(cluster.Changes())
	once(t, cluster, saying("show config"), func() {
		cluster.Model.RemoveRelation(controllerApp, "compute")
		cluster.Model.Advance(time.Second)
	})
	cluster.Advance(5 * time.Minute)
	assert.Zero(t, countRequests(cluster.Changes()[before:], "undrain"))
}

func TestOperatorsPartitionStateReturnsWithItsPartition(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.UntilGone("compute", "compute-0")
	cluster.Advance(time.Minute)

	cluster.Model.Integrate(controllerApp, "compute")
	cluster.UntilIdle("compute-0")
	assert.Equal(t, slurm.PartitionDown, cluster.Partition("compute").State)
}

// The job has no process on compute-1, so only slurmctld knows that the node is part of it.
func TestIdleNodeOfAJobOutlastsALongOutage(t *testing.T) {
	for name, during := range map[string]func(*clustertest.Cluster){
		"removed": func(c *clustertest.Cluster) { c.Model.RemoveUnit("compute/1") },
		"removed while its slurmd restarts": func(c *clustertest.Cluster) {
			c.Machine("compute/1").System.Crash("slurmd")
			c.Model.RemoveUnit("compute/1")
		},
		"unrelated while its slurmd restarts": func(c *clustertest.Cluster) {
			c.Machine("compute/1").System.Crash("slurmd")
			c.Model.RemoveRelation(controllerApp, "compute")
		},
		"unrelated and then removed": func(c *clustertest.Cluster) {
			c.Model.RemoveRelation(controllerApp, "compute")
			c.Advance(5 * time.Minute)
			c.Model.RemoveUnit("compute/1")
		},
		"its application is removed": func(c *clustertest.Cluster) { c.Model.RemoveApplication("compute") },
	} {
		t.Run(name, func(t *testing.T) {
			onEachJuju(t, func(t *testing.T, juju option) {
				cluster := newCluster(t, juju, withNodes("compute", 2))
				job := cluster.Submit("--nodes=2", "--no-requeue")
				head := cluster.Machine(controller).System
				head.Mask("slurmctld", true)
				during(cluster)
				cluster.Advance(30 * time.Minute)
				head.Mask("slurmctld", false)
				cluster.Advance(10 * time.Minute)
				assertUndisturbed(t, cluster, job)

				cluster.Finish(job)
				cluster.UntilGone("compute-1")
			})
		})
	}
}

// Juju 4 would delete an unrelated unit under a job, without running a hook.
func TestUnrelatedNodeThatIsResumedByHandGetsNoJob(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	drainByHand(cluster, "compute-0", "bad fan")
	job := cluster.Submit(onNode("compute-0"), "--no-requeue")
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.Advance(time.Minute)

	cluster.Scontrol("update", "nodename=compute-0", "state=resume")
	cluster.Advance(time.Minute)
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
}

func TestRotationWaitsForALeavingNodeThatCouldStillGetAJob(t *testing.T) {
	cluster := newCluster(t, keepingMachines, withNodes("compute", 2))
	drainByHand(cluster, "compute-1", "bad fan")
	job := cluster.Submit(onNode("compute-1"))
	// The node's slurmd keeps running, with no unit to give it a new key.
	cluster.Model.ForceRemoveUnit("compute/1")
	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "key rotation waits: compute-1 must finish leaving")

	assert.NoError(t, cluster.ByHand("scancel", job))
	cluster.Until("the rotation ends", func() bool { return cluster.Status(controller) == "active: 1 node" })
}
