package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// moveController follows the manual. It calls meanwhile when no slurmctld runs.
func moveController(cluster *clustertest.Cluster, meanwhile func()) {
	archive := backUp(cluster, values{"stop": true})
	meanwhile()
	cluster.Run(standby, "restore", values{"backup": replaceController(cluster, archive)})
	cluster.Run(standby, "promote", nil)
	cluster.Advance(time.Minute)
}

func TestHeldNodeWhoseSlurmdIsDownFollowsTheController(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job := cluster.Submit("--no-requeue")
		cluster.Model.RemoveUnit("compute/0")
		cluster.Advance(time.Minute)
		moveController(cluster, func() { cluster.Machine("compute/0").System.Crash("slurmd") })
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
		cluster.Finish(job)
		untilRemoved(cluster, "compute/0")
	})
}

func TestHeldNodeStartsSlurmdForAStandbyThatWasAddedSince(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job := cluster.Submit("--no-requeue")
		cluster.Model.RemoveUnit("compute/0")
		cluster.Advance(time.Minute)
		shareState(cluster)
		cluster.Model.AddUnit(controllerApp)
		untilReady(cluster, controller, standby)
		cluster.Machine(controller).PowerOff()
		untilInControl(cluster, standby)
		cluster.Machine("compute/0").System.Crash("slurmd")
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
	})
}

func TestUnrelatedNodeStartsSlurmdForTheControllerThatLastSentItsFiles(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job := cluster.Submit("--no-requeue")
		cluster.Model.RemoveRelation(controllerApp, "compute")
		cluster.Advance(time.Minute)
		moveController(cluster, func() {})
		cluster.Machine("compute/0").System.Crash("slurmd")
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
	})
}

func TestMaintenanceOutlivesTheStateAndEndsAsUsual(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Model.AddUnit(controllerApp)
	cluster.Run(controller, "set-maintenance", values{"nodes": "compute-0", "drain": true, "tag": "bios"})
	cluster.Advance(2 * time.Minute)
	cluster.Machine(controller).ForceRemove()
	cluster.Advance(2 * time.Minute)
	cluster.Run(standby, "promote", values{"without-state": true})
	cluster.Advance(time.Minute)
	cluster.UntilIdle("compute-1")
	require.Equal(t, "muster: maintenance: bios", cluster.Node("compute-0").Reason)

	cluster.Run(standby, "set-maintenance", values{"nodes": "compute-0", "drain": false})
	cluster.UntilIdle("compute-0")
}

func TestRestoreUnderARefusedOptionKeepsTheNodesOfItsJobs(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Tolerate(slurmtest.StateLost)
	job := cluster.Submit("--hold", onNode("compute-1"))
	archive := backUp(cluster, nil)
	require.NoError(t, cluster.ByHand("scancel", job))
	cluster.Model.RemoveUnit("compute/1")
	cluster.UntilGone("compute-1")
	setParameters(cluster, "SchedulerType=sched/none-such")
	cluster.Advance(time.Minute)

	forceRestore(cluster, controller, archive)
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
	assert.Contains(t, cluster.NodeNames(), "compute-1")
}

func TestLeavingControllerStartsASlurmctldThatWasLeftStopped(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(time.Minute)
	cluster.Machine(controller).System.Mask("slurmctld", true)
	cluster.Machine(controller).System.Mask("slurmctld", false)
	require.False(t, cluster.Machine(controller).System.Running("slurmctld"))
	cluster.Advance(2 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "it has job "+job)
}

// holdStandbysMachine removes a node with a job and a subordinate from the standby's machine. It then makes the
// primary's last backup, and copies that to the standby.
func holdStandbysMachine(t *testing.T, cluster *clustertest.Cluster) (job, archive string) {
	cluster.Model.AddUnit(controllerApp)
	cluster.Advance(time.Minute)
	shared := sharedMachine{Cluster: cluster, t: t, machine: cluster.Machine(standby)}
	unit := shared.add("compute")
	addSubordinate(t, cluster)
	job = shared.startJobOn(unit)
	shared.remove(0, unit)
	shared.assertHeldFor("job " + job)
	archive = "/root/last"
	shared.machine.WriteFile(archive, cluster.Machine(controller).ReadFile(backUp(cluster, values{"stop": true})))
	return job, archive
}

func TestHoldMakesWayForThePromotionThatItsJobsResultWaitsFor(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job, archive := holdStandbysMachine(t, cluster)
		cluster.Machine(controller).ForceRemove()
		cluster.Advance(time.Hour)
		require.Equal(t, jujutest.Dying, cluster.Model.Unit("homes/1").Life(), "the job still needs the subordinate")

		cluster.Finish(job)
		untilRemoved(cluster, "compute/1")
		cluster.Advance(time.Minute)
		cluster.Run(standby, "restore", values{"backup": archive})
		cluster.Run(standby, "promote", nil)
		cluster.UntilJob(job, slurm.Completed)
		assert.Zero(t, cluster.Job(job).Restarts)
	})
}

func TestHoldKeepsItsSubordinateWhileThePrimaryMayReturn(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job, _ := holdStandbysMachine(t, cluster)
	cluster.Finish(job)
	cluster.Advance(time.Hour)
	assert.Equal(t, jujutest.Dying, cluster.Model.Unit("homes/1").Life(), "the node may be part of a job that is between its steps")
}
