package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestLeakSparesABusyNodeDrainsAnIdleOneAndHeals(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	system := cluster.Machine("compute/1").System
	system.SetAvailableMemory(2000)
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "MIXED", cluster.Node("compute-1").StateText)

	cluster.Finish(job)
	cluster.Advance(3 * time.Minute)
	assert.Equal(t, "IDLE+DRAIN", cluster.Node("compute-1").StateText)
	assert.Contains(t, cluster.Status(controller), "compute-1 unhealthy (idle with 2000 MiB")
	assert.Contains(t, planned(cluster, "compute-1").Unhealthy, "2000 MiB")

	system.SetAvailableMemory(15500)
	cluster.Advance(3 * time.Minute)
	assert.Equal(t, "IDLE", cluster.Node("compute-1").StateText)
	assertAtRest(t, cluster)
}

// setChecks makes every node's check end in one way, and counts the drained nodes some checks later.
func setChecks(cluster *clustertest.Cluster, result clustertest.CheckResult) (drained int) {
	for _, unit := range cluster.Model.Units("compute") {
		cluster.Machine(unit.Name()).Check = result
	}
	cluster.Advance(6 * time.Minute)
	return len(slices.DeleteFunc(cluster.Slurm.Nodes(), func(node slurm.Node) bool { return !node.Flags.HasAny(slurm.FlagDrain) }))
}

func TestNoNodeThatFailsItsCheckTakesAJob(t *testing.T) {
	cluster := newCluster(t, withCheckedNodes("compute", 4))
	assert.Equal(t, 4, setChecks(cluster, clustertest.Fails))
	assert.Contains(t, cluster.ControllerStatus(), "blocked: 4 nodes; compute-[0-3] unhealthy (")
	job := cluster.Submit()
	assertAtRest(t, cluster)
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)

	assert.Zero(t, setChecks(cluster, clustertest.Passes))
	assertUndisturbed(t, cluster, job)
	assert.Equal(t, "active: 4 nodes", cluster.Status(controller))
}

func TestHealthDrainLimitKeepsABadCheckFromEmptyingAPartition(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 4, values{"health-check-command": clustertest.SiteCheck, "health-drain-limit": "50%"}))
	assert.Equal(t, 2, setChecks(cluster, clustertest.Hangs))
	assert.Equal(t, 2, setChecks(cluster, clustertest.Fails))
	assert.Contains(t, cluster.Status(controller), "kept in service by health-drain-limit")
	assertAtRest(t, cluster)
	assert.Equal(t, 2, setChecks(cluster, clustertest.Crashes))
	assert.Zero(t, setChecks(cluster, clustertest.Passes))
}

func TestRebootedNodeStaysOutWhileItsCheckFails(t *testing.T) {
	cluster := newCluster(t, withCheckedNodes("compute", 1))
	machine := cluster.Machine("compute/0")
	machine.Check = clustertest.Fails
	machine.Reboot()
	job := cluster.Submit()
	cluster.Advance(20 * time.Minute)
	require.Equal(t, slurm.Pending, cluster.Job(job).State)

	machine.Check = clustertest.Passes
	cluster.UntilJob(job, slurm.Running)
}

// The reason for a leak tells the operator to reboot. Slurm may then mark the node DOWN and keep that reason.
func TestRebootThatCuresALeakReturnsTheNode(t *testing.T) {
	for _, version := range slurmVersions {
		cluster := newCluster(t, withSlurm(version.Major, version.Minor), withNodes("compute", 1))
		machine := cluster.Machine("compute/0")
		machine.System.SetAvailableMemory(500)
		cluster.Advance(5 * time.Minute)
		require.Contains(t, cluster.Status(controller), "compute-0 unhealthy")

		machine.System.SetAvailableMemory(15500)
		machine.Reboot()
		cluster.Advance(10 * time.Minute)
		assert.Equal(t, "IDLE", cluster.Node("compute-0").StateText, version)
	}
}

func TestHealthDrainEndsThoughARebootLostItsVerdict(t *testing.T) {
	for _, version := range slurmVersions {
		cluster := newCluster(t, withSlurm(version.Major, version.Minor), withCheckedNodes("compute", 1))
		machine := cluster.Machine("compute/0")
		machine.Check = clustertest.Fails
		cluster.BeforeOperation = func(op jujutest.Operation) {
			if op.Unit == "compute/0" && downOrDrained(cluster.Node("compute-0")) {
				cluster.BeforeOperation = nil
				machine.Check = clustertest.Passes
				machine.Reboot()
			}
		}
		cluster.Advance(15 * time.Minute)
		require.Equal(t, 1, countRequests(cluster.Changes(), "muster: health"), "only the node's own check drains it")
		assert.Equal(t, "IDLE", cluster.Node("compute-0").StateText, version)
		assertAtRest(t, cluster)
	}
}
