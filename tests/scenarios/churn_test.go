package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// Each reconfigure restarts slurmctld's timers. These tests change the model faster than the timers run out.

const slurmdTimeout = 5 * time.Minute

// changePeriods are the times between two changes of the model. With 0, the model does not change.
var changePeriods = []time.Duration{0, 5 * time.Second, 40 * time.Second, 3 * time.Minute}

func atEachPeriod(t *testing.T, test func(t *testing.T, period time.Duration)) {
	for _, period := range changePeriods {
		t.Run(fmt.Sprint("a change every ", period), func(t *testing.T) { test(t, period) })
	}
}

// churnUntil changes a setting once in each period until done reports true or the limit has passed. It returns the time taken.
func churnUntil(cluster *clustertest.Cluster, period, limit time.Duration, done func() bool) time.Duration {
	var elapsed time.Duration
	for ; elapsed < limit && !done(); elapsed += time.Second {
		if period > 0 && elapsed%period == 0 {
			setParameters(cluster, fmt.Sprint("MaxJobCount=", 10000+cluster.Now().Unix()%100000))
		}
		cluster.Advance(time.Second)
	}
	return elapsed
}

func churnFor(cluster *clustertest.Cluster, period, d time.Duration) {
	churnUntil(cluster, period, d, func() bool { return false })
}

func TestDeadNodeGoesDownWithinAMinuteOfItsTimeout(t *testing.T) {
	atEachPeriod(t, func(t *testing.T, period time.Duration) {
		// The power is cut at each point between Slurm's messages and the controller's passes.
		for phase := time.Duration(0); phase < time.Minute; phase += 13 * time.Second {
			cluster := newCluster(t, withNodes("compute", 2))
			job := cluster.Submit(onNode("compute-1"))
			cluster.Advance(3*time.Minute + phase)

			cluster.Machine("compute/1").PowerOff()
			took := churnUntil(cluster, period, time.Hour, func() bool { return cluster.Node("compute-1").State == slurm.NodeDown })
			assert.LessOrEqual(t, took, slurmdTimeout+time.Minute)
			assert.GreaterOrEqual(t, took, slurmdTimeout-40*time.Second)
			assert.Equal(t, 1, cluster.Job(job).Restarts)

			cluster.Machine("compute/1").Juju.PowerOn()
			cluster.UntilJob(job, slurm.Running)
		}
	})
}

func TestDeadNodeGoesDownWhileOthersJoinAndLeave(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1), withNodes("burst", 1))
	job := cluster.Submit(onNode("compute-0"), inPartition("compute"))
	drainByHand(cluster, "compute-0", "noisy fan")
	cluster.Machine("compute/0").PowerOff()
	for i := range 6 {
		cluster.Model.AddUnit("burst")
		cluster.Model.RemoveUnit(fmt.Sprint("burst/", i))
		cluster.Advance(time.Minute)
	}
	assert.Equal(t, 1, cluster.Job(job).Restarts)
	assert.Equal(t, "noisy fan", cluster.Node("compute-0").Reason)
	cluster.UntilIdle("burst-6")
}

func TestDeadLeavingNodeIsLostThroughReconfigures(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Machine("compute/1").ForceRemove()
	took := churnUntil(cluster, 5*time.Second, time.Hour, func() bool { return cluster.Job(job).Restarts == 1 })
	assert.Less(t, took, 2*time.Minute)
}

func TestLeavingNodeWhoseSlurmdStopsHasTheWholeTimeout(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)

	machine := cluster.Machine("compute/1")
	machine.Slurm.StopSlurmd()
	cluster.Advance(slurmdTimeout - time.Minute)
	require.True(t, cluster.Node("compute-1").Flags.HasAny(slurm.FlagNotResponding))
	assertUndisturbed(t, cluster, job)

	cluster.Tolerate(slurmtest.NodeSetDown)
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, 1, cluster.Job(job).Restarts)
}

// slurmctld asks a silent node again only every 100 s, so it can show NOT_RESPONDING long after the node is back.
func TestNodeThatIsBackInTimeKeepsItsJob(t *testing.T) {
	atEachPeriod(t, func(t *testing.T, period time.Duration) {
		for phase := time.Duration(0); phase < 100*time.Second; phase += 23 * time.Second {
			cluster := newCluster(t, withNodes("compute", 3))
			staying := cluster.Submit(onNode("compute-1"))
			leaving := cluster.Submit(onNode("compute-2"))
			cluster.Model.RemoveUnit("compute/2")
			cluster.Advance(3*time.Minute + phase)

			// The network is cut through the simulated Slurm alone, so the checker grants no excuse for a lost job.
			cluster.Machine("compute/1").Slurm.Isolate(true)
			cluster.Machine("compute/2").Slurm.Isolate(true)
			churnFor(cluster, period, 45*time.Second)
			cluster.Machine("compute/2").Slurm.Isolate(false)
			churnFor(cluster, period, slurmdTimeout-90*time.Second)
			cluster.Machine("compute/1").Slurm.Isolate(false)
			cluster.Advance(10 * time.Minute)
			assertUndisturbed(t, cluster, staying)
			assertUndisturbed(t, cluster, leaving)
		}
	})
}

func TestRecordsArePurgedHoweverOftenTheModelChanges(t *testing.T) {
	const minJobAge = 5 * time.Minute
	atEachPeriod(t, func(t *testing.T, period time.Duration) {
		cluster := newCluster(t, withNodes("compute", 1))
		cluster.Submit("--array=0-2", lasting(time.Second))
		cluster.Finish(cluster.Submit())
		took := churnUntil(cluster, period, time.Hour, func() bool { return len(cluster.Slurm.Jobs()) == 0 })
		assert.LessOrEqual(t, took, minJobAge+4*time.Minute)
	})
}

func TestRecordThatWaitsForItsArrayDelaysNoChange(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	array := cluster.Submit("--array=0-1")
	cluster.Finish(array + "_1")
	cluster.Advance(time.Hour)
	require.Equal(t, slurm.Completed, cluster.Job(array+"_1").State)

	before := len(cluster.Changes())
	churnFor(cluster, 30*time.Second, 2*time.Minute)
	assert.Equal(t, 4, countRequests(cluster.Changes()[before:], "reconfigure"))
}

func TestJobWithoutAProcessEnds(t *testing.T) {
	atEachPeriod(t, func(t *testing.T, period time.Duration) {
		cluster := newCluster(t, withNodes("compute", 2))
		cluster.Tolerate(slurmtest.ProcessLost)
		neighbour := cluster.Submit(onNode("compute-0"))
		inService := cluster.Submit(onNode("compute-0"), "--no-requeue")
		onDrained := cluster.Submit(onNode("compute-1"))
		drainByHand(cluster, "compute-1", "noisy fan")
		cluster.Machine("compute/0").Slurm.KillStep(cluster.Job(inService).Number)
		cluster.Machine("compute/1").Slurm.KillStep(cluster.Job(onDrained).Number)

		took := churnUntil(cluster, period, time.Hour, func() bool {
			return cluster.Job(inService).State != slurm.Running && cluster.Job(onDrained).State != slurm.Running
		})
		assert.Less(t, took, 5*time.Minute)
		assert.Equal(t, 1, cluster.Job(onDrained).Restarts)
		assertUndisturbed(t, cluster, neighbour)
		assert.Equal(t, "noisy fan", cluster.Node("compute-1").Reason)
	})
}

func TestJobWithoutAProcessHarmsNoOtherOnADrainedNode(t *testing.T) {
	for _, program := range []string{"sbatch", "salloc"} {
		cluster := newCluster(t, withNodes("compute", 1))
		cluster.Tolerate(slurmtest.ProcessLost)
		missing := cluster.Submit()
		require.NoError(t, cluster.ByHand(program, "--no-shell", "--wrap=sleep infinity"))
		other := cluster.Slurm.Jobs()[1]
		drainByHand(cluster, "compute-0", "noisy fan")
		cluster.Machine("compute/0").Slurm.KillStep(cluster.Job(missing).Number)
		if !other.Batch {
			// An allocation has no process until its owner starts a step.
			cluster.Machine("compute/0").Slurm.KillStep(other.Number)
		}
		churnFor(cluster, time.Minute, 10*time.Minute)
		assertUndisturbed(t, cluster, other.ID)

		require.NoError(t, cluster.ByHand("scancel", other.ID))
		assert.Less(t, churnUntil(cluster, time.Minute, time.Hour, func() bool { return cluster.Job(missing).Restarts == 1 }), 5*time.Minute)
	}
}

func TestJobInALongPrologIsNotTakenForMissing(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1), withParameters("Prolog=/bin/sh"))
	require.Contains(t, slurmConf(cluster), "Prolog=/bin/sh")
	job := cluster.Submit()
	cluster.Machine("compute/0").Slurm.KillStep(cluster.Job(job).Number)
	cluster.Advance(20 * time.Minute)
	assertUndisturbed(t, cluster, job)
}
