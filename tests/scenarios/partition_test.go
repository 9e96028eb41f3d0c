package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestRemovedApplicationClosesAtOnceAndOutlivesItsLastRecord(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("old", 2), withNodes("new", 1))
		job := cluster.Submit()
		require.Equal(t, []string{"old"}, cluster.Job(job).Partitions)
		cluster.Finish(job)

		cluster.Model.RemoveApplication("old")
		cluster.Advance(15 * time.Second)
		_, err := cluster.TrySubmit(inPartition("old"))
		assert.ErrorContains(t, err, "Required partition not available")
		cluster.Advance(4 * time.Minute)
		assert.Equal(t, slurm.PartitionDrain, cluster.Partition("old").State)
		assert.Equal(t, "new-0", cluster.Job(cluster.Submit(lasting(time.Second))).Nodes, "another partition is the default")

		cluster.UntilGone("old", "old-0", "old-1")
		assert.Zero(t, cluster.Job(job))
		assertAtRest(t, cluster)
	})
}

func TestUnitsRemovedByForceKeepNoClosingPartition(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		job := cluster.Submit(inPartition("compute"), "--hold")
		cluster.Model.RemoveRelation(controllerApp, "compute")
		cluster.UntilGone("compute-0", "compute-1")

		// The leader never publishes the partition to the new relation.
		cluster.Model.SetLeader("compute/0")
		cluster.Machine("compute/0").PowerOff()
		cluster.Model.Integrate(controllerApp, "compute")
		cluster.Advance(5 * time.Second)
		cluster.Machine("compute/1").ForceRemove()
		cluster.Machine("compute/0").ForceRemove()
		require.NoError(t, cluster.ByHand("scancel", job))

		cluster.UntilGone("compute")
	})
}

func TestRemovedApplicationKeepsItsJob(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		job := cluster.Submit(onNode("compute-1"), "--no-requeue")
		cluster.Model.RemoveApplication("compute")
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
		assert.Equal(t, "active: 1 node; compute-1 draining (job 1); partition compute closing (job 1)", cluster.Status(controller))

		cluster.Finish(job)
		cluster.UntilGone("compute", "compute-1")
		assert.Equal(t, []string{controllerApp}, cluster.Model.Applications())
	})
}

func TestClosingPartitionSurvivesARebootOfTheController(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit("--hold")
	cluster.Model.RemoveApplication("compute")
	cluster.UntilGone("compute-0")

	cluster.Machine(controller).Reboot()
	assert.Equal(t, slurm.PartitionDrain, cluster.Partition("compute").State)
	cluster.Advance(time.Hour)
	assert.Equal(t, slurm.PartitionDrain, cluster.Partition("compute").State)
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
}

func TestUnrelatingOneApplicationLeavesTheOtherAlone(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("a", 1), withNodes("b", 1))
		job := cluster.Submit(inPartition("a"), lasting(20*time.Minute))
		cluster.Advance(6 * time.Minute)
		hooks := len(cluster.Model.Unit("a/0").Hooks())
		changes := len(cluster.Changes())

		cluster.Model.RemoveRelation(controllerApp, "b")
		cluster.Advance(2 * time.Minute)
		assertUndisturbed(t, cluster, job)
		assert.Len(t, cluster.Model.Unit("a/0").Hooks(), hooks)
		assert.Zero(t, countRequests(cluster.Changes()[changes:], "a-0"))
		cluster.UntilGone("b", "b-0")
	})
}

func TestReservationKeepsItsPartition(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	reserve(cluster, "course", "PartitionName=b", "Nodes=ALL")
	cluster.Model.RemoveApplication("b")
	cluster.Advance(time.Hour)
	assert.Contains(t, cluster.Status(controller), "partition b closing (reservation course)")
	cluster.Scontrol("delete", "ReservationName=course")
	cluster.UntilGone("b", "b-0")
}

func TestOperatorsPartitionStateIsCarriedAcrossAReconfigure(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
	job := cluster.Submit()
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-1")
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
	assert.Equal(t, "active: 2 nodes; partition compute is DOWN", cluster.Status(controller))

	cluster.Scontrol("update", "partitionname=compute", "state=UP")
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-2")
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("compute").State)
}

func TestPartitionThatIsOpenedAgainBeforeAReconfigureStaysOpen(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
	// This pass sees the state, and comes too soon after the last reconfigure to make another.
	setParameters(cluster, "KillWait=5")
	cluster.Advance(time.Second)
	require.NotContains(t, slurmConf(cluster), "State=DOWN")
	cluster.Scontrol("update", "partitionname=compute", "state=UP")
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("compute").State)
}

func TestSitePartitionNeverNamesARemovedNode(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2), withParameters("PartitionName=debug \\\n  Nodes=compute-[0-1] MaxTime=5"))
	require.Equal(t, "compute-[0-1]", cluster.Partition("debug").Nodes)
	cluster.Model.RemoveUnit("compute/1")
	cluster.UntilGone("compute-1")
	assert.Equal(t, "compute-0", cluster.Partition("debug").Nodes)
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
}

func TestClosingPartitionGoesThoughItsEmptyApplicationIsRelatedAgain(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit("--hold")
	cluster.Model.RemoveRelation(controllerApp, "compute")
	cluster.Model.RemoveUnit("compute/0")
	cluster.UntilGone("compute-0")
	cluster.Model.Integrate(controllerApp, "compute")
	require.NoError(t, cluster.ByHand("scancel", job))
	cluster.UntilGone("compute")
}

func TestClosedPartitionWaitsOnlyForJobsThatItsRemovalCouldKill(t *testing.T) {
	for name, test := range map[string]struct {
		slurm         option
		earlier, kept bool
	}{
		"a later job, on 25.05":    {withSlurm(25, 5), false, true},
		"an earlier job, on 25.05": {withSlurm(25, 5), true, false},
		"a later job, on 25.11":    {withSlurm(25, 11), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, test.slurm, withNodes("a", 1))
			var job string
			if test.earlier {
				job = cluster.Submit()
			}
			cluster.Deploy(clustertest.App{Name: "b", Units: 1})
			cluster.UntilIdle("b-0")
			if !test.earlier {
				job = cluster.Submit(inPartition("a", "b"))
			}
			cluster.Model.RemoveApplication("b")
			cluster.Advance(10 * time.Minute)
			assert.Equal(t, test.kept, cluster.Partition("b").Name != "")
			assertUndisturbed(t, cluster, job)
		})
	}
}

func TestReservationOnAllNodesKeepsNoNode(t *testing.T) {
	for _, where := range [][]string{{"Nodes=ALL"}, {"Nodes=ALL", "PartitionName=compute"}} {
		cluster := newCluster(t, withNodes("compute", 2))
		reserve(cluster, "outage", where...)
		cluster.Model.RemoveUnit("compute/1")
		cluster.UntilGone("compute-1")
		require.Len(t, cluster.Slurm.Reservations(), 1)
		assert.Equal(t, "compute-0", cluster.Slurm.Reservations()[0].Nodes)
	}
}
