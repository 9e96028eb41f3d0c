package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestJobOfADeadNodeRunsOnItsReplacement(t *testing.T) {
	for _, options := range [][]string{nil, {"--exclusive"}} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit(options...)
		cluster.Machine("compute/0").ForceRemove()
		cluster.UntilGone("compute-0")
		cluster.Model.AddUnit("compute")
		assert.Equal(t, "compute-1", cluster.UntilJob(job, slurm.Running).Nodes)
	}
}

func TestNodeThatSlurmMarkedDownReturnsUnaided(t *testing.T) {
	for _, version := range slurmVersions {
		for _, absence := range []time.Duration{0, 20 * time.Minute} {
			cluster := newCluster(t, withSlurm(version.Major, version.Minor), withNodes("compute", 2))
			// Before 26.05 an old reason stays on the node, and Slurm then adds to it or keeps it.
			drainByHand(cluster, "compute-1", "long mended")
			cluster.Scontrol("update", "nodename=compute-1", "state=resume")
			cluster.Advance(2 * time.Minute)

			for _, unit := range []string{"compute/0", "compute/1"} {
				cluster.Machine(unit).PowerOff()
				cluster.Advance(absence)
				cluster.Machine(unit).Juju.PowerOn()
			}
			cluster.Advance(10 * time.Second)
			cluster.UntilIdle("compute-0", "compute-1")
		}
	}
}

func TestOperatorsDrainOutlastsEverything(t *testing.T) {
	for _, state := range []string{"drain", "down", "fail"} {
		cluster := newCluster(t, withCheckedNodes("compute", 2))
		cluster.Scontrol("update", "nodename=compute-1", "state="+state, "reason=bad DIMM")
		machine := cluster.Machine("compute/1")
		for _, event := range []func(){
			func() { machine.Check = clustertest.Fails },
			func() { machine.Check = clustertest.Passes },
			func() { cluster.Run("compute/1", "set-node-config", values{"parameters": "RealMemory=4000"}) },
			func() { cluster.Model.Refresh(controllerApp, clustertest.ControllerCharm()) },
			machine.PowerOff,
			machine.Juju.PowerOn,
		} {
			event()
			cluster.Advance(10 * time.Minute)
		}
		node := cluster.Node("compute-1")
		assert.Equal(t, int64(4000), node.RealMemory)
		assert.Equal(t, "operator", planned(cluster, "compute-1").Holder)
		assert.Contains(t, cluster.Status(controller), "compute-1 out of service (bad DIMM")
	}
}

func TestOperatorsDownThatReadsLikeSlurmsStays(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Scontrol("update", "nodename=compute-0", "state=down", "reason=Not responding")
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, slurm.NodeDown, cluster.Node("compute-0").State)
}

func TestRebootThroughSlurmIsNotALoss(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Submit(onNode("compute-1"), "--hold")
	cluster.Advance(time.Minute)
	cluster.Scontrol("reboot", "compute-[0-1]")
	cluster.Machine("compute/0").PowerOff()
	cluster.Machine("compute/1").PowerOff()
	cluster.Model.RemoveUnit("compute/1")
	before := len(cluster.Changes())
	cluster.Advance(4 * time.Minute)
	assert.Zero(t, countRequests(cluster.Changes()[before:], "state=down")+countRequests(cluster.Changes()[before:], "state=resume"))

	cluster.Machine("compute/0").Juju.PowerOn()
	cluster.UntilIdle("compute-0")
}

func TestStrandedJobRecoversAndAHeldOneStaysHeld(t *testing.T) {
	for _, retries := range []int{0, 20} {
		cluster := newCluster(t, withNodes("compute", 2), func(spec *clustertest.Spec) {
			spec.Slurm.StrandRequeuedJobs = true
			spec.Controller = values{"stranded-job-retries": retries}
		})
		stranded := cluster.Submit()
		held := cluster.Submit()
		cluster.Scontrol("hold", held)
		cluster.Machine("compute/0").ForceRemove()
		cluster.Advance(30 * time.Minute)

		assert.Equal(t, slurm.ReasonHeldByAdmin, cluster.Job(held).Reason)
		assert.Zero(t, countRequests(cluster.Changes(), "release"))
		if retries == 0 {
			assert.Equal(t, slurm.ReasonBadConstraints, cluster.Job(stranded).Reason)
			assert.Contains(t, cluster.Status(controller), "job 1 stranded")
		} else {
			assert.Equal(t, "compute-1", cluster.Job(stranded).Nodes)
		}
	}
}

func TestJobThatNothingFitsIsReportedAndLeftAlone(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Machine("compute/1").Resize(8, 64000)
	cluster.Until("compute-1 is large", func() bool { return cluster.Node("compute-1").CPUs == 8 })
	job := cluster.Submit("--mem=30000")
	cluster.UntilJob(job, slurm.Running)
	cluster.Machine("compute/1").ForceRemove()
	cluster.Advance(30 * time.Minute)

	assert.Equal(t, "active: 1 node; job 1 stranded (no node fits)", cluster.Status(controller))
	assert.Equal(t, job, cluster.Plan().Stranded[0].ID)
	assert.Equal(t, 2, countRequests(cluster.Changes(), "jobid="+job), "one retry, and one restated node count")
	assertAtRest(t, cluster)
}

func TestSlurmsDrainForMissingHardwareEndsThoughTheNodeWentSilent(t *testing.T) {
	cluster := newCluster(t, withSlurm(26, 5), withNodes("compute", 1))
	machine := cluster.Machine("compute/0")
	// Slurm sees the loss before the controller does.
	cluster.Fault = failing("")
	machine.Resize(2, 16000)
	cluster.Advance(time.Minute)
	cluster.Fault = nil
	cluster.Advance(2 * time.Minute)
	machine.PowerOff()
	cluster.Advance(15 * time.Minute)
	require.Contains(t, cluster.Node("compute-0").Reason, "Low CPUs : Not responding")
	machine.Resize(4, 16000)
	cluster.UntilIdle("compute-0")
}

func TestOperatorsDrainInSlurmsWordsOutlastsAPowerCut(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	drainByHand(cluster, "compute-0", "gres/gpu 3 has ECC errors")
	machine := cluster.Machine("compute/0")
	machine.PowerOff()
	cluster.Advance(15 * time.Minute)
	machine.Juju.PowerOn()
	cluster.Advance(5 * time.Minute)
	assert.True(t, cluster.Node("compute-0").Flags.HasAny(slurm.FlagDrain))
}
