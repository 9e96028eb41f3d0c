package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestRemovedUnitKeepsItsJob(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		job := cluster.Submit(onNode("compute-1"))

		cluster.Model.RemoveUnit("compute/1")
		cluster.Advance(time.Hour)

		assertUndisturbed(t, cluster, job)
		assert.Equal(t, "active: 2 nodes; compute-1 draining (job 1)", cluster.Status(controller))
		assert.Contains(t, cluster.Status("compute/1"), "maintenance: waiting for job 1 (no time limit)")

		cluster.Finish(job)
		cluster.Advance(2 * time.Minute)
		assert.Equal(t, jujutest.Gone, cluster.Model.Unit("compute/1").Life())
		assert.Equal(t, "active: 2 nodes; compute-1 purging (finished job 1)", cluster.Status(controller))
		cluster.UntilGone("compute-1")
		assertAtRest(t, cluster)
		assert.Equal(t, "active: 1 node", cluster.Status(controller))
	})
}

func TestUnconfiguredUnitsAreRemovedTogether(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNewNodes("compute", 3))
		cluster.Run("compute/0", "node-configured", nil)
		cluster.Model.RemoveUnit("compute/1")
		cluster.Model.RemoveUnit("compute/2")
		cluster.UntilGone("compute-1", "compute-2")
		cluster.UntilIdle("compute-0")
	})
}

func TestGrowToEightAndShrinkToOne(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		for range 7 {
			cluster.Model.AddUnit("compute")
		}
		cluster.UntilIdle("compute-1", "compute-4", "compute-7")
		for i := 1; i < 8; i++ {
			cluster.Model.RemoveUnit(fmt.Sprint("compute/", i))
		}
		cluster.Advance(2 * time.Minute)
		assert.Equal(t, []string{"compute-0"}, cluster.NodeNames())
		assertAtRest(t, cluster)
	})
}

func TestEveryKindOfReferenceKeepsANode(t *testing.T) {
	// Each case makes a reference to compute-1, and returns the command that ends the reference.
	for name, refer := range map[string]func(*clustertest.Cluster) []string{
		"suspended": func(c *clustertest.Cluster) []string {
			c.Scontrol("suspend", c.Submit(onNode("compute-1")))
			return []string{"scancel", "1"}
		},
		"pending": func(c *clustertest.Cluster) []string {
			return []string{"scancel", c.Submit(onNode("compute-1"), "--hold")}
		},
		"several nodes": func(c *clustertest.Cluster) []string { return []string{"scancel", c.Submit("--nodes=2")} },
		"array":         func(c *clustertest.Cluster) []string { return []string{"scancel", c.Submit("--array=1-12")} },
		"heterogeneous": func(c *clustertest.Cluster) []string {
			return []string{"scancel", c.Submit("--nodes=1", ":", "--nodes=1")}
		},
		"reservation": func(c *clustertest.Cluster) []string {
			reserve(c, "course", "Nodes=compute-1")
			return []string{"scontrol", "delete", "ReservationName=course"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 2))
			end := refer(cluster)
			cluster.Model.RemoveUnit("compute/1")
			cluster.Advance(30 * time.Minute)

			node := planned(cluster, "compute-1")
			require.NotEmpty(t, node.Blockers)
			assert.NotEmpty(t, node.Blockers[0].Remedy)
			assert.Regexp(t, `compute-1 (draining|purging) \((jobs? 1|reservation course)`, cluster.Status(controller))

			require.NoError(t, cluster.ByHand(end[0], end[1:]...))
			cluster.UntilGone("compute-1")
		})
	}
}

func TestFailedQueryPermitsNoRemoval(t *testing.T) {
	for _, query := range []string{"show config", "show nodes", "show partitions", "squeue", "show reservations"} {
		t.Run(query, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 2))
			cluster.Fault = failing(query)
			before := slurmConf(cluster)
			cluster.Model.RemoveUnit("compute/1")
			cluster.Advance(10 * time.Minute)
			assert.Equal(t, before, slurmConf(cluster))
			assert.Contains(t, cluster.Status(controller), "waiting: no answer from Slurm")

			cluster.Fault = nil
			cluster.UntilGone("compute-1")
		})
	}
}

func TestFailedGoalStatePermitsNoRemoval(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Model.FailGoalState(`unit "compute/9" not found`)
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, []string{"compute-0", "compute-1"}, cluster.NodeNames())
	assert.Equal(t, "IDLE", cluster.Node("compute-0").StateText)

	cluster.Model.FailGoalState("")
	cluster.UntilGone("compute-1")
}

func TestForceRemovedMachineIsCleanedUpByTheControllerAlone(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2), withParameters("SlurmdTimeout=1800"))
		cluster.Submit(onNode("compute-0"), "--exclusive", lasting(time.Minute))
		job := cluster.Submit()
		require.Equal(t, "compute-1", cluster.Job(job).Nodes)

		start := cluster.Now()
		cluster.Machine("compute/1").ForceRemove()
		cluster.UntilGone("compute-1")
		assert.Equal(t, "compute-0", cluster.UntilJob(job, slurm.Running).Nodes)
		assert.Less(t, cluster.Now().Sub(start), 20*time.Minute, "it does not wait for SlurmdTimeout")
		assertAtRest(t, cluster)
	})
}

func TestForceRemovedUnitThatStillRespondsFinishesItsJob(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, keepingMachines, withNodes("compute", 2))
		job := cluster.Submit(onNode("compute-1"))
		cluster.Model.ForceRemoveUnit("compute/1")
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
		cluster.Finish(job)
		cluster.UntilGone("compute-1")
	})
}

func TestJobOfATimedOutHoldRunsElsewhere(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 2, values{"drain-timeout": "2h"}))
	job := cluster.Submit()
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(time.Hour)
	waiting := cluster.Status("compute/0")
	cluster.Model.Unit("compute/0").Kill()
	cluster.Advance(59 * time.Minute)
	assert.Equal(t, waiting, cluster.Status("compute/0"), "the deadline stands when the hook starts again")
	assertUndisturbed(t, cluster, job)

	cluster.Machine("compute/0").Excuse(clustertest.TimedOut)
	cluster.UntilGone("compute-0")
	assert.Equal(t, "compute-1", cluster.UntilJob(job, slurm.Running).Nodes)
}

func TestReleaseFileEndsTheHold(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit()
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(time.Minute)

	_, path, _ := strings.Cut(strings.TrimSuffix(cluster.Status("compute/0"), "`"), "touch ")
	cluster.Machine("compute/0").Excuse(clustertest.Released)
	cluster.Machine("compute/0").WriteFile(path, "")
	cluster.UntilGone("compute-0")
	assert.Equal(t, "compute-1", cluster.UntilJob(job, slurm.Running).Nodes)
}

func TestRemovalOutlastsAnOutageOfTheController(t *testing.T) {
	for name, outage := range map[string]func(m *clustertest.Machine, on bool){
		"slurmctld stopped": func(m *clustertest.Machine, on bool) { m.System.Mask("slurmctld", on) },
		"power cut": func(m *clustertest.Machine, on bool) {
			m.PowerOff()
			if !on {
				m.Juju.PowerOn()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 2))
			job := cluster.Submit(onNode("compute-1"), lasting(20*time.Minute))
			cluster.Model.RemoveUnit("compute/1")
			cluster.Advance(time.Minute)

			outage(cluster.Machine(controller), true)
			cluster.Advance(time.Hour)
			assert.Equal(t, jujutest.Dying, cluster.Model.Unit("compute/1").Life(), "the job's result is still on the machine")
			outage(cluster.Machine(controller), false)

			assert.Zero(t, cluster.UntilJob(job, slurm.Completed).Restarts)
			cluster.UntilGone("compute-1")
		})
	}
}

func TestRelatingAgainHalfwayReturnsTheNodes(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		for _, pause := range []time.Duration{0, 5 * time.Second, 15 * time.Second, 25 * time.Second, time.Hour} {
			cluster := newCluster(t, juju, withNodes("compute", 2))
			job := cluster.Submit(onNode("compute-1"))
			cluster.Model.RemoveRelation(controllerApp, "compute")
			cluster.Model.Settle()
			cluster.Advance(pause)
			// On Juju 4 the busy unit keeps the old relation.
			if cluster.Model.Relation(controllerApp, "compute") != nil {
				cluster.Model.ForceRemoveRelation(controllerApp, "compute")
			}

			cluster.Model.Integrate(controllerApp, "compute")
			cluster.Advance(5 * time.Minute)
			assertUndisturbed(t, cluster, job)
			assert.Equal(t, "IDLE", cluster.Node("compute-0").StateText)
			assert.Equal(t, "MIXED", cluster.Node("compute-1").StateText)
			assert.Equal(t, slurm.Partition{Name: "compute", State: slurm.PartitionUp, Default: true, Nodes: "compute-[0-1]"}, cluster.Partition("compute"))
			assertAtRest(t, cluster)
		}
	})
}

func TestUnitUnrelatedByForceWarnsThatItCannotHold(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Model.ForceRemoveRelation(controllerApp, "compute")
	cluster.Advance(time.Hour)
	assertUndisturbed(t, cluster, job)
	assert.Contains(t, cluster.Status("compute/0"), "removing this unit now would not wait")

	cluster.Finish(job)
	cluster.UntilGone("compute-0", "compute")
	cluster.Until("slurmd has stopped", func() bool { return !cluster.Machine("compute/0").System.Running("slurmd") })
}

func TestUnrelatedUnitKeepsASlurmdThatIsOnlyRestarting(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	// The job has no process on its second node.
	job := cluster.Submit("--nodes=2")
	cluster.Model.ForceRemoveRelation(controllerApp, "compute")
	cluster.Advance(time.Minute)

	second := cluster.Machine("compute/1")
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == "compute/1" {
			cluster.BeforeOperation = nil
			second.System.Crash("slurmd")
		}
	}
	cluster.Advance(20 * time.Minute)

	assert.Nil(t, cluster.BeforeOperation, "slurmd never crashed")
	assert.True(t, second.System.Running("slurmd"))
	assertUndisturbed(t, cluster, job)
}

func TestDestroyModelIsPromptWhenIdle(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		for seed := range uint64(10) {
			cluster := newCluster(t, juju, withNodes("a", 2), withNewNodes("b", 1), func(spec *clustertest.Spec) { spec.Juju.Seed = seed })
			cluster.Model.Destroy()
			cluster.Advance(2 * time.Minute)
			assert.Empty(t, cluster.Model.Applications())
		}
	})
}

func TestDestroyModelWaitsForARunningJobAndNoLonger(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		cluster.Submit(onNode("compute-1"), lasting(time.Hour))
		cluster.Model.Destroy()
		cluster.Advance(59 * time.Minute)
		assert.Equal(t, jujutest.Gone, cluster.Model.Unit("compute/0").Life())
		assert.Len(t, cluster.Machine("compute/1").Slurm.Steps(), 1)

		cluster.Advance(8 * time.Minute)
		assert.Empty(t, cluster.Model.Applications())
	})
}

func TestOutageDoesNotEndTheHoldOfAJobsIdleNode(t *testing.T) {
	for _, removedDuringOutage := range []bool{false, true} {
		cluster := newCluster(t, withNodes("compute", 2))
		job := cluster.Submit("--nodes=2", "--no-requeue")
		head := cluster.Machine(controller).Juju
		outage := 10 * time.Minute
		if removedDuringOutage {
			head.PowerOff()
		}
		cluster.Model.RemoveUnit("compute/1")
		if !removedDuringOutage {
			cluster.Advance(time.Minute)
			head.PowerOff()
			outage = time.Hour
		}
		cluster.Advance(outage)
		head.PowerOn()
		cluster.Advance(10 * time.Minute)
		assertUndisturbed(t, cluster, job)
	}
}
