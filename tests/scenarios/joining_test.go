package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestClusterRunsAJobAndRestsOnEveryVersion(t *testing.T) {
	for _, version := range slurmVersions {
		cluster := newCluster(t, withSlurm(version.Major, version.Minor), withNewNodes("compute", 2))
		job := cluster.Submit("--nodes=2", lasting(time.Minute))
		assert.Equal(t, "blocked: 2 nodes; compute-[0-1] new (run node-configured)", cluster.ControllerStatus())
		cluster.Run("compute/0", "node-configured", nil)
		cluster.Run("compute/1", "node-configured", nil)
		cluster.UntilJob(job, slurm.Completed)
		assertAtRest(t, cluster)
		assert.Equal(t, "active: node compute-0 is ready", cluster.Status("compute/0"))
	}
}

func TestMemoryAboveTheHardwareIsNamedAndNothingLoops(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Run("compute/0", "set-node-config", values{"parameters": "RealMemory=99999"})
	assertAtRest(t, cluster)
	assert.Contains(t, cluster.Status(controller), "compute-0 refused by Slurm")
	assert.Contains(t, cluster.Status("compute/0"), "Low RealMemory")

	cluster.Run("compute/0", "set-node-config", values{"reset": true})
	cluster.UntilIdle("compute-0")
}

func TestChangeOfHardwareWaitsForTheJob(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Run("compute/0", "set-node-config", values{"parameters": "CPUs=2 CoresPerSocket=2"})
	cluster.Advance(time.Hour)
	assertUndisturbed(t, cluster, job)
	assert.Equal(t, "active: 1 node; compute-0 changing (job 1)", cluster.Status(controller))

	cluster.Finish(job)
	cluster.UntilIdle("compute-0")
	assert.Equal(t, 2, cluster.Node("compute-0").CPUs)
}

func TestMachineThatComesBackSmallerStaysOutUntilAccepted(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit("--mem=1000")
	before := slurmConf(cluster)
	cluster.Machine("compute/0").Resize(2, 8000)
	cluster.Advance(20 * time.Minute)
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
	assert.Equal(t, before, slurmConf(cluster))
	assert.Contains(t, cluster.ControllerStatus(), "blocked: compute/0: this machine has lost 2 of 4 CPUs and 8000 of 16000 MiB of memory")
	assertAtRest(t, cluster)

	cluster.Run("compute/0", "node-configured", nil)
	assert.Equal(t, 1, cluster.UntilJob(job, slurm.Running).Restarts)
	assert.Equal(t, 2, cluster.Node("compute-0").CPUs)
}

func TestNodeKeepsItsJobAcrossAChangeOfAddress(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Machine("compute/0").SetAddress("10.9.9.9")
	cluster.Advance(20 * time.Minute)
	assertUndisturbed(t, cluster, job)
	assert.Equal(t, "10.9.9.9", cluster.Node("compute-0").Address)
}

func TestPartitionIsAddedWhileOneNodeIsDeadAndAnotherBusy(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 2))
	job := cluster.Submit(onNode("a-0"))
	cluster.Machine("a/1").PowerOff()
	controllerSystem := cluster.Machine(controller).System
	busySystem := cluster.Machine("a/0").System
	controllerSystem.Changes = nil
	busySystem.Changes = nil

	cluster.Deploy(clustertest.App{Name: "b", Units: 1})
	cluster.UntilIdle("b-0")
	assertUndisturbed(t, cluster, job)
	assert.Empty(t, append(controllerSystem.Changes, busySystem.Changes...), "no daemon is restarted")
}

func TestDaemonsReturnFromARebootInEitherOrder(t *testing.T) {
	for _, order := range [][]string{{controller, "compute/0"}, {"compute/0", controller}} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit("--hold")
		for _, unit := range order {
			cluster.Machine(unit).PowerOff()
		}
		for _, unit := range order {
			cluster.Machine(unit).Juju.PowerOn()
			cluster.Advance(10 * time.Minute)
		}
		cluster.Scontrol("release", job)
		assertUndisturbed(t, cluster, job)
	}
}

func TestRefreshKeepsJobsDrainsAndARemoval(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 3))
	running := cluster.Submit(onNode("compute-0"))
	leaving := cluster.Submit(onNode("compute-2"))
	drainByHand(cluster, "compute-1", "bad DIMM")
	queued := cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/2")
	cluster.Advance(time.Minute)
	relation := cluster.Model.Relation(controllerApp, "compute")
	before := len(cluster.Changes())
	published := relation.Data(controllerApp)
	relation.SetData(controllerApp, nil)

	cluster.Model.Refresh(controllerApp, clustertest.ControllerCharm())
	cluster.Model.Refresh("compute", clustertest.ComputeCharm())
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, published, relation.Data(controllerApp))
	assert.Empty(t, cluster.Changes()[before:])
	assertUndisturbed(t, cluster, running)
	assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
	cluster.Finish(leaving)
	cluster.UntilGone("compute-2")
}

func TestRebootStartsNoDaemonThatIsNotConfigured(t *testing.T) {
	cluster := newCluster(t)
	cluster.Model.AddUnit(controllerApp)
	cluster.Model.Deploy("compute", clustertest.ComputeCharm())
	cluster.Advance(time.Minute)
	for unit, daemon := range map[string]string{"compute/0": "slurmd", standby: "slurmctld"} {
		machine := cluster.Machine(unit)
		machine.Reboot()
		assert.False(t, machine.System.Starting(daemon) || machine.System.Running(daemon), daemon)
	}

	cluster.Model.Integrate(controllerApp, "compute")
	cluster.Until("slurmd runs", func() bool { return cluster.Machine("compute/0").System.Running("slurmd") })
	cluster.Machine("compute/0").Reboot()
	assert.True(t, cluster.Machine("compute/0").System.Starting("slurmd"))
}
