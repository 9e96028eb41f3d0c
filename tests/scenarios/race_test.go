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
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func TestQueuedJobDoesNotStartOnANewNode(t *testing.T) {
	for _, partition := range []string{"compute", "site"} {
		cluster := newCluster(t, withNewNodes("compute", 1), withParameters("PartitionName=site Nodes=ALL"))
		job := cluster.Submit(inPartition(partition))
		// The drain comes late enough for slurmd to have registered.
		once(t, cluster, saying("state=drain"), func() { cluster.Model.Advance(30 * time.Second) })
		cluster.Model.AddUnit("compute")
		cluster.Advance(10 * time.Minute)
		assert.Equal(t, slurm.Pending, cluster.Job(job).State)
		assert.Equal(t, []string{"compute", "site"}, cluster.Node("compute-1").Partitions)

		cluster.Run("compute/1", "node-configured", nil)
		assert.Equal(t, "compute-1", cluster.UntilJob(job, slurm.Running).Nodes)
	}
}

// TestJobThatNamesALeavingNodeIsRefusedOrKept submits before each request of the removal in turn.
func TestJobThatNamesALeavingNodeIsRefusedOrKept(t *testing.T) {
	accepted := 0
	refused := 0
	staged := true
	for n := 0; staged; n++ {
		cluster := newCluster(t, withNodes("compute", 2))
		job := ""
		left := n
		staged = false
		cluster.Fault = func(clustertest.Request) slurmtest.Fault {
			left--
			if left == -1 && cluster.Node("compute-1").Name != "" {
				job, _ = cluster.TrySubmit(onNode("compute-1"))
				staged = true
			}
			return slurmtest.NoFault
		}
		cluster.Model.RemoveUnit("compute/1")
		cluster.Advance(2 * time.Minute)
		if job == "" {
			refused++
			continue
		}
		accepted++
		assert.NotEqual(t, slurm.StageFinished, cluster.Job(job).State.Stage(), "submitted before request %d", n)
		assert.Contains(t, cluster.Status(controller), "(job 1)")
	}
	assert.Greater(t, accepted, 5)
	assert.Greater(t, refused, 5)
}

func TestJobOfSeveralPartitionsSurvivesTheRemovalOfOne(t *testing.T) {
	// Each case leaves a job that runs in partition a, and that was submitted to b as well.
	for name, stage := range map[string]func(c *clustertest.Cluster, removeB func()) string{
		"running before": func(c *clustertest.Cluster, removeB func()) string {
			defer removeB()
			return c.Submit(inPartition("a", "b"))
		},
		"starting after": func(c *clustertest.Cluster, removeB func()) string {
			job := c.Submit(inPartition("a", "b"), "--hold")
			removeB()
			c.Scontrol("release", job)
			return job
		},
		"a later task of an array": func(c *clustertest.Cluster, removeB func()) string {
			job := c.Submit(inPartition("a", "b"), "--hold", "--array=1-3", "--exclusive")
			removeB()
			c.Scontrol("release", job)
			c.Finish(job + "_1")
			return job + "_2"
		},
		"the ledger is lost": func(c *clustertest.Cluster, removeB func()) string {
			job := c.Submit(inPartition("a", "b"))
			removeB()
			require.NoError(t, c.Machine(controller).Juju.FS().Remove(ledgerPath))
			return job
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
			job := stage(cluster, func() {
				cluster.Model.RemoveApplication("b")
				cluster.UntilGone("b-0")
			})
			cluster.Advance(30 * time.Minute)
			assertUndisturbed(t, cluster, job)
			assert.Equal(t, []string{"a"}, cluster.Job(job).Partitions)

			family, _, _ := strings.Cut(job, "_")
			require.NoError(t, cluster.ByHand("scancel", family))
			cluster.UntilGone("b")
		})
	}
}

func TestJobSubmittedAfterAPartitionClosedDoesNotKeepIt(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	early := cluster.Submit(inPartition("a", "b"))
	cluster.Model.RemoveApplication("b")
	cluster.Advance(time.Minute)
	late := cluster.Submit(inPartition("a", "b"))
	cluster.Finish(early)
	cluster.UntilGone("b")
	assertUndisturbed(t, cluster, late)
}

// killBeforeReconfigure kills the pass that has written a slurm.conf of this kind, and has yet to load it.
func killBeforeReconfigure(t *testing.T, cluster *clustertest.Cluster, written func(conf string) bool) {
	once(t, cluster, func(request clustertest.Request) bool {
		return request.Has("reconfigure") && written(slurmConf(cluster))
	},
		cluster.Model.Unit(controller).Kill)
}

func TestFileThatSlurmHasNotLoadedIsLoaded(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	address := cluster.Model.AddUnit("compute").Machine().Address()
	killBeforeReconfigure(t, cluster, func(conf string) bool { return strings.Contains(conf, address) })
	cluster.UntilIdle("compute-1")
}

func TestNodeThatSlurmStillHasIsNotForgotten(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	// With the operator's reason on it, only the ledger shows that the node was Muster's.
	drainByHand(cluster, "compute-1", "bad DIMM")
	address := cluster.Machine("compute/1").Juju.Address()
	killBeforeReconfigure(t, cluster, func(conf string) bool { return !strings.Contains(conf, address) })
	cluster.Model.RemoveUnit("compute/1")
	cluster.UntilGone("compute-1")
}

func TestControllerCanBeKilledAtAnyStep(t *testing.T) {
	for _, powerCut := range []bool{false, true} {
		t.Run(fmt.Sprint("power cut: ", powerCut), func(t *testing.T) {
			t.Parallel()
			steps := 0
			for killed := true; killed; steps++ {
				cluster := newCluster(t, withNewNodes("a", 1), withNodes("b", 2), withParameters(shortTimers))
				job := cluster.Submit(onNode("b-1"), inPartition("b"), lasting(15*time.Second))
				queued := cluster.Submit(inPartition("a"))
				cluster.Advance(slurmtest.SaveInterval)
				left := steps
				killed = false
				cluster.BeforeOperation = func(op jujutest.Operation) {
					// Only these operations change anything, so a kill before any other leaves the same state.
					if op.Unit != controller || op.Name != "rename" && op.Name != "remove" && !strings.Contains(op.String(), "update") && !strings.Contains(op.String(), "reconfigure") {
						return
					}
					left--
					if left == -1 && powerCut {
						cluster.Machine(controller).Reboot()
					} else if left == -1 {
						cluster.Model.Unit(controller).Kill()
					}
					killed = left < 0
				}
				cluster.Model.RemoveApplication("b")
				cluster.Model.AddUnit("a")
				require.Zero(t, cluster.UntilJob(job, slurm.Completed).Restarts)
				cluster.UntilGone("b", "b-0", "b-1")
				cluster.Until("a-1 has joined", func() bool { return cluster.Partition("a").Nodes == "a-[0-1]" })
				require.Equal(t, slurm.Pending, cluster.Job(queued).State)
			}
			assert.Greater(t, steps, 30)
		})
	}
}

func TestLeavingNodeThatMissesAMessageIsNotLost(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)

	for i := range 3 {
		cluster.Machine("compute/1").Slurm.Isolate(true)
		setParameters(cluster, fmt.Sprint("MaxJobCount=", 5000+i))
		cluster.Advance(45 * time.Second)
		require.True(t, cluster.Node("compute-1").Flags.HasAny(slurm.FlagNotResponding))
		cluster.Machine("compute/1").Slurm.Isolate(false)
		cluster.Advance(15 * time.Second)
	}
	assertUndisturbed(t, cluster, job)
}

func TestTwoBlipsAreNotOneLongSilence(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2), withParameters("SlurmdTimeout=60"))
	job := cluster.Submit(onNode("compute-1"))
	machine := cluster.Machine("compute/1").Slurm
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(2 * time.Minute)

	machine.Isolate(true)
	cluster.Advance(35 * time.Second)
	cluster.Model.FailGoalState("connection is shut down")
	machine.Isolate(false)
	cluster.Advance(5 * time.Minute)
	machine.Isolate(true)
	cluster.Advance(25 * time.Second)
	cluster.Model.FailGoalState("")
	// Any hook brings a pass, and this one changes nothing in Slurm.
	cluster.Model.SetConfig(controllerApp, values{"stranded-job-retries": 5})
	cluster.Advance(15 * time.Second)
	machine.Isolate(false)
	assertUndisturbed(t, cluster, job)
}

func TestFreshLeavingDrainIsNotLifted(t *testing.T) {
	for _, query := range []string{"show config", "show nodes", "squeue"} {
		cluster := newCluster(t, withNodes("compute", 2))
		cluster.Submit(onNode("compute-1"))
		once(t, cluster, saying(query), func() {
			cluster.Model.RemoveUnit("compute/1")
			cluster.Model.Advance(time.Second)
		})
		before := len(cluster.Changes())
		cluster.Advance(5 * time.Minute)
		assert.Equal(t, "muster: leaving", cluster.Node("compute-1").Reason)
		assert.Zero(t, countRequests(cluster.Changes()[before:], "undrain"))
	}
}

func TestLeavingNodeIsDrainedAgainIfResumed(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)
	cluster.Scontrol("update", "nodename=compute-1", "state=resume")
	cluster.Advance(5 * time.Second)
	assert.True(t, cluster.Node("compute-1").Flags.HasAny(slurm.FlagDrain))
}

func TestCauseThatLeavingHidComesBack(t *testing.T) {
	relateAgain := func(cluster *clustertest.Cluster) {
		cluster.Submit(onNode("compute-0"), "--hold")
		cluster.Model.RemoveRelation(controllerApp, "compute")
		cluster.Advance(time.Minute)
		require.Contains(t, cluster.Node("compute-0").Reason, "muster: leaving")
		before := len(cluster.Changes())
		cluster.Model.Integrate(controllerApp, "compute")
		cluster.Advance(5 * time.Minute)
		assert.Zero(t, countRequests(cluster.Changes()[before:], "undrain"))
	}
	cluster := newCluster(t, withNewNodes("compute", 1))
	relateAgain(cluster)
	assert.Equal(t, "muster: new", cluster.Node("compute-0").Reason)

	cluster = newCluster(t, withCheckedNodes("compute", 1))
	cluster.Machine("compute/0").Check = clustertest.Fails
	cluster.Advance(3 * time.Minute)
	relateAgain(cluster)
	assert.True(t, cluster.Node("compute-0").Flags.HasAny(slurm.FlagDrain))
	assert.Contains(t, cluster.Status(controller), "compute-0 unhealthy")
}

func TestOperatorsDrainReturnsWithItsNode(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		drainByHand(cluster, "compute-1", "bad DIMM")
		cluster.Model.RemoveRelation(controllerApp, "compute")
		cluster.UntilGone("compute", "compute-1")

		cluster.Model.Integrate(controllerApp, "compute")
		cluster.UntilIdle("compute-0")
		cluster.Advance(time.Minute)
		node := cluster.Node("compute-1")
		assert.Equal(t, []string{"IDLE+DRAIN", "bad DIMM"}, []string{node.StateText, node.Reason})
	})
}

func TestIdleUnitLeavesAfterItsController(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		cluster.Machine(controller).ForceRemove()
		cluster.Model.RemoveUnit("compute/0")
		cluster.Advance(2 * time.Minute)
		assert.Equal(t, jujutest.Gone, cluster.Model.Unit("compute/0").Life())
	})
}

func TestMachineIsReusedWhileItsOldNodeIsPurging(t *testing.T) {
	cluster := newCluster(t, keepingMachines, withNodes("compute", 1))
	cluster.Submit(onNode("compute-0"), "--hold")
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(time.Minute)

	machine := cluster.Machine("compute/0").Juju
	cluster.Model.AddUnitOn("compute", machine)
	cluster.UntilIdle("compute-1")
	assert.Equal(t, machine.Address(), cluster.Node("compute-1").Address)
	assert.NotEqual(t, machine.Address(), cluster.Node("compute-0").Address)
	assert.Equal(t, "purging", planned(cluster, "compute-0").Phase)
}

func TestReusedMachineKeepsItsOldNodeForAJobWithNoProcessThere(t *testing.T) {
	cluster := newCluster(t, keepingMachines, withNodes("compute", 2))
	job := cluster.Submit("--nodes=2")
	cluster.ForceRemoveUnit("compute/1")
	cluster.Advance(2 * time.Minute)

	cluster.Model.AddUnitOn("compute", cluster.Machine("compute/1").Juju)
	cluster.Advance(15 * time.Minute)
	assertUndisturbed(t, cluster, job)
	assert.Contains(t, cluster.Status("compute/2"), "waiting for job 1, started here under an earlier unit")
	cluster.Finish(job)
	cluster.UntilIdle("compute-2")
}

func TestRotationWaitsForALeavingNodesJob(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)

	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(time.Hour)
	assertUndisturbed(t, cluster, job)
	assert.Contains(t, cluster.Status(controller), "key rotation waits: compute-1 must finish leaving")

	cluster.Finish(job)
	cluster.Until("the rotation ends", func() bool { return cluster.Status(controller) == "active: 1 node" })
}

// A new leader has been told of no compute unit, so only the primary knows which are late.
func TestRotationByAStandbyWaitsForTheNodesThatThePrimaryKnows(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		for seed := range uint64(80) {
			cluster := newCluster(t, juju, withNodes("compute", 1+int(seed%2)), func(spec *clustertest.Spec) { spec.Juju.Seed = seed })
			job := cluster.Submit()
			cluster.Advance(time.Minute)

			standby := cluster.Model.AddUnit(controllerApp).Name()
			cluster.Model.SetLeader(standby)
			cluster.Model.RemoveRelation(controllerApp, "compute")
			cluster.Try(standby, "rotate-auth-key", nil)
			cluster.Advance(5 * time.Minute)
			assertUndisturbed(t, cluster, job)

			cluster.Finish(job)
			cluster.Until("the rotation ends", func() bool { return !strings.Contains(cluster.Status(standby), "rotation") })
		}
	})
}

func TestUnitOnTheControllersMachineLeavesWithoutFreezingIt(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		cluster.Model.AddUnitOn("compute", cluster.Machine(controller).Juju)
		cluster.UntilIdle("compute-1")
		job := cluster.Submit(onNode("compute-1"))

		cluster.Model.RemoveUnit("compute/1")
		cluster.Model.AddUnit("compute")
		cluster.UntilIdle("compute-2")
		cluster.Advance(time.Hour)
		assertUndisturbed(t, cluster, job)
		cluster.Finish(job)
		cluster.UntilGone("compute-1")
	})
}

func TestOperatorsDrainInMidPassStands(t *testing.T) {
	cluster := newCluster(t, withNewNodes("compute", 1))
	once(t, cluster, saying("squeue"), func() { drainByHand(cluster, "compute-0", "bad DIMM") })
	cluster.Run("compute/0", "node-configured", nil)
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, "IDLE+DRAIN", cluster.Node("compute-0").StateText)
}
