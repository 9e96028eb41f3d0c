package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const dropQueuePath = paths.BootDir + "/drop-queue"

func assertWaitsWith(t *testing.T, cluster *clustertest.Cluster, queued string) {
	t.Helper()
	require.NotEqual(t, jujutest.Gone, cluster.Model.Unit(controller).Life(), "Juju has deleted the controller")
	assert.Contains(t, cluster.Status(controller), "maintenance: waiting for ")
	assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
}

func TestControllerThatNeedsAnOperatorKeepsItsQueueWhenItsApplicationIsRemoved(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	queued := cluster.Submit("--hold")
	setParameters(cluster, "SchedulerTyp=sched/builtin")
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters")
	assert.Contains(t, cluster.Status(controller), "waiting: slurm-conf-parameters")

	// While a command keeps the agent busy, the compute unit leaves the relation first.
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == controller {
			cluster.BeforeOperation = nil
			cluster.Model.RemoveApplication(controllerApp)
			cluster.Model.Advance(2 * time.Minute)
		}
	}
	cluster.Advance(10 * time.Minute)
	assertWaitsWith(t, cluster, queued)
}

func TestLeaderShowsThePrimarysProblemForTheApplication(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.SetLeader(cluster.Model.AddUnit(controllerApp).Name())
	setParameters(cluster, "SchedulerTyp=sched/builtin")
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters")

	setParameters(cluster, "")
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: slurmctld/0 is the primary controller; see its status", cluster.ControllerStatus())
}

func TestLastControllerKeepsItsQueueAfterTheNodesHaveLeft(t *testing.T) {
	for name, removeNodes := range map[string]func(*clustertest.Cluster){
		"their application": func(cluster *clustertest.Cluster) { cluster.Model.RemoveApplication("compute") },
		"their last unit, which an operator had drained": func(cluster *clustertest.Cluster) {
			drainByHand(cluster, "compute-0", "bad fan")
			cluster.Model.RemoveUnit("compute/0")
		},
		"their last unit": func(cluster *clustertest.Cluster) { cluster.Model.RemoveUnit("compute/0") },
	} {
		t.Run(name, func(t *testing.T) {
			onEachJuju(t, func(t *testing.T, juju option) {
				cluster := newCluster(t, juju, withNodes("compute", 1))
				running := cluster.Submit()
				queued := cluster.Submit("--hold")
				removeNodes(cluster)
				cluster.Advance(15 * time.Second)
				cluster.Model.RemoveUnit(controller)
				cluster.Advance(time.Minute)
				cluster.Finish(running)
				cluster.Advance(time.Hour)
				assertWaitsWith(t, cluster, queued)
				assert.Contains(t, cluster.Status(controller), "no node in service; to keep the queue")
			})
		})
	}
}

func TestLastControllerAcceptsNoJobThatItWouldLose(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	var late string
	once(t, cluster, saying("state=DRAIN"), func() { late = cluster.Submit("--hold") })
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assertWaitsWith(t, cluster, late)
	_, err := cluster.TrySubmit()
	assert.ErrorContains(t, err, "inactive or drain")
}

// untilStopBegins removes the last controller, and returns while it waits for the save before its stop.
func untilStopBegins(cluster *clustertest.Cluster) {
	cluster.Submit("--hold")
	cluster.Model.RemoveUnit(controller)
	untilStatus(cluster, controller, "waiting for 1 job")
	_ = cluster.ByHand("scancel", "1")
	untilStatus(cluster, controller, "stopping slurmctld")
}

func TestLastControllerKeepsAJobThatComesJustBeforeItsStop(t *testing.T) {
	for name, meanwhile := range map[string]func(*clustertest.Machine){
		"it runs on": func(*clustertest.Machine) {},
		"an operator stops it": func(m *clustertest.Machine) {
			m.System.Mask("slurmctld", true)
			m.System.Mask("slurmctld", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 1))
			untilStopBegins(cluster)
			require.NoError(t, cluster.ByHand("scontrol", "update", "partitionname=compute", "state=UP"))
			job := cluster.Submit("--hold")
			meanwhile(cluster.Machine(controller))
			cluster.Advance(5 * time.Minute)
			assert.Contains(t, cluster.Status(controller), "it has job "+job)
		})
	}
}

func TestControllerStartsWhereItsNamesakeOfAnotherModelHasLeft(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	machine.WriteFile(paths.RecordDir+"/retirement.json", `{"version":1,"data":{"instance":"another-model slurmctld/0","cleared":true}}`)
	machine.WriteFile(paths.RecordDir+"/controller.json", `{"version":1,"data":{"self":{"unit":"slurmctld/0"},"retired":true}}`)
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
}

func TestEarlierDropQueueFileEndsNoWait(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	queued := cluster.Submit("--hold")
	cluster.Machine(controller).WriteFile(dropQueuePath, "")
	cluster.Advance(time.Hour)
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assertWaitsWith(t, cluster, queued)
}

func TestClosedPartitionsOpenForAUnitThatTakesOver(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit("--hold")
	shareState(cluster)
	cluster.Advance(time.Minute)
	cluster.Model.RemoveUnit(controller)
	cluster.Until("the partition is closed", func() bool { return cluster.Partition("compute").State == slurm.PartitionDrain })
	cluster.Model.AddUnit(controllerApp)
	untilRemoved(cluster, controller)
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, "active: 1 node", cluster.Status(standby))
	assertUndisturbed(t, cluster, cluster.Submit())
}

func TestPrimaryWaitsUntilTheUnitThatStaysHasTheState(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		onEachJuju(t, func(t *testing.T, juju option) {
			cluster := newCluster(t, juju, withNodes("compute", 1))
			cluster.Model.AddUnit(controllerApp)
			cluster.Advance(time.Minute)
			cluster.Run(controller, "create-backup", values{"stop": stopped})
			cluster.Model.RemoveUnit(controller)
			cluster.Advance(time.Hour)
			assert.Contains(t, cluster.Status(controller), "maintenance: waiting for ")
			assert.Contains(t, cluster.Status(standby), "restore its last backup on this unit")

			cluster.Machine(controller).WriteFile(dropQueuePath, "")
			untilRemoved(cluster, controller)
		})
	}
}

func TestPrimaryLeavesOnceItsLastBackupIsRestored(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		running := cluster.Submit()
		cluster.Model.AddUnit(controllerApp)
		cluster.Advance(time.Minute)
		path := cluster.Run(controller, "create-backup", values{"stop": true})["path"]
		cluster.Machine(standby).WriteFile(path, cluster.Machine(controller).ReadFile(path))
		cluster.Advance(time.Minute)
		cluster.Run(standby, "restore", values{"backup": path, "force": true})
		untilStatus(cluster, controller, "slurmctld/1 has restored the last backup; remove this unit")
		cluster.Model.RemoveUnit(controller)
		untilRemoved(cluster, controller)

		cluster.Run(standby, "promote", nil)
		untilStatus(cluster, standby, "active: 1 node")
		assertUndisturbed(t, cluster, running)
	})
}

func TestControllerKeepsItsMachineForTheJobOfANodeThere(t *testing.T) {
	for _, unit := range []string{controller, standby} {
		onEachJuju(t, func(t *testing.T, juju option) {
			cluster, _ := newPair(t, juju)
			cluster.Model.AddUnitOn("compute", cluster.Machine(unit).Juju)
			cluster.UntilIdle("compute-2")
			job := cluster.Submit(onNode("compute-2"))
			cluster.Model.RemoveUnit("compute/2")
			cluster.Model.RemoveUnit(unit)
			cluster.Advance(20 * time.Minute)
			assertUndisturbed(t, cluster, job)

			cluster.Finish(job)
			untilRemoved(cluster, unit)
			cluster.UntilGone("compute-2")
		})
	}
}

func TestLastControllerDeliversItsAccountingRecords(t *testing.T) {
	cluster := newRecording(t).Cluster
	cluster.Slurm.SetAccountingBacklog(3)
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "it has yet to take 3 accounting records")

	cluster.Slurm.SetAccountingBacklog(0)
	untilRemoved(cluster, controller)
}

// A release that knows only version 1 of the peer data does not touch a cluster whose peer data has a higher version.
func TestLeaderRaisesTheVersionOfThePeerData(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	peers := cluster.Model.Relation(controllerApp + ":slurmctld-peer")
	peers.SetData(controllerApp, juju.Bag{"version": "1"})
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "2", peers.Data(controllerApp)["version"])
	assert.Equal(t, controller, peers.Data(controllerApp)["primary"])
	assertUndisturbed(t, cluster, job)
}

func TestNodesThatAreRemovedJustAfterTheLastControllerLeaveItsQueueAlone(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	queued := cluster.Submit("--hold")
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(time.Second)
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(time.Hour)
	assertWaitsWith(t, cluster, queued)
}

func TestARemovedControllerLeavesNoSecret(t *testing.T) {
	cluster, _ := withREST(t, "rest")
	cluster.Model.SetConfig(controllerApp, values{"package-source": "deb https://alice:hunter2@apt.example.org ./"})
	cluster.Advance(time.Minute)
	machine := cluster.Machine(controller)
	secrets := []string{"/etc/slurm/slurm.jwks", stateDir + "/jwt-muster.key", "/etc/apt/auth.conf.d/muster-slurmctld.conf"}
	for _, path := range secrets {
		require.NotEmpty(t, machine.ReadFile(path), path)
	}
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	for _, path := range secrets {
		assert.Empty(t, machine.ReadFile(path), path)
	}
}

func TestLastControllerWaitsForItsQueue(t *testing.T) {
	for name, end := range map[string]func(*clustertest.Cluster, string){
		"the queue empties": func(cluster *clustertest.Cluster, job string) { require.NoError(t, cluster.ByHand("scancel", job)) },
		"the operator drops it": func(cluster *clustertest.Cluster, _ string) {
			cluster.Machine(controller).WriteFile(paths.BootDir+"/drop-queue", "")
		},
	} {
		onEachJuju(t, func(t *testing.T, juju option) {
			cluster := newCluster(t, juju, withNodes("compute", 1))
			queued := cluster.Submit("--hold")
			cluster.Model.RemoveUnit(controller)
			cluster.Advance(time.Hour)
			assert.Equal(t, "maintenance: waiting for 1 job; to drop the queue: `juju exec --machine 0 -- sudo touch /run/muster/drop-queue`; it has job "+queued,
				cluster.Status(controller), name)
			end(cluster, queued)
			untilRemoved(cluster, controller)
		})
	}
}

func TestLastControllerHandsItsQueueToAUnitThatIsAddedLater(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job := cluster.Submit()
		shareState(cluster)
		cluster.Advance(time.Minute)
		cluster.Model.RemoveUnit(controller)
		untilStatus(cluster, controller, "waiting for 1 job")
		cluster.Model.AddUnit(controllerApp)
		untilRemoved(cluster, controller)
		untilStatus(cluster, standby, "active: 1 node")
		cluster.Advance(10 * time.Minute)
		assertUndisturbed(t, cluster, job)
	})
}

func TestDestroyedModelWaitsOnlyForRunningJobs(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster, job := newPair(t, juju)
		cluster.Submit("--hold")
		cluster.Model.Destroy()
		cluster.Advance(20 * time.Minute)
		assert.Contains(t, cluster.Status(controller), "waiting for 1 job")
		assertUndisturbed(t, cluster, job)
		cluster.Finish(job)
		cluster.Until("the model is empty", func() bool { return len(cluster.Model.Applications()) == 0 })
	})
}
