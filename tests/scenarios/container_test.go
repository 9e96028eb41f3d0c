package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
)

const (
	confined   = "ProctrackType=proctrack/cgroup"
	unconfined = "ProctrackType=proctrack/linuxproc"
)

func addContainer(cluster *clustertest.Cluster) {
	machine := cluster.AddMachine()
	machine.WriteFile("/run/systemd/container", "lxc\n")
	cluster.Model.AddUnitOn("compute", machine.Juju)
}

func TestContainerIsKeptOutOfAClusterOfMachinesUntilTheOperatorChooses(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	drainByHand(cluster, "compute-0", "new disk")
	addContainer(cluster)
	cluster.Advance(5 * time.Minute)
	assert.Contains(t, slurmConf(cluster), confined)
	assert.Equal(t, []string{"compute-0"}, cluster.NodeNames())
	assert.Contains(t, cluster.ControllerStatus(), "blocked: compute/1 is set aside: it is in a container")
	assert.Contains(t, cluster.Status(controller), unconfined)
	assertAtRest(t, cluster)

	setParameters(cluster, unconfined)
	cluster.UntilIdle("compute-1")
	assert.NotContains(t, slurmConf(cluster), "/cgroup")
}

func TestChosenTrackingWaitsForTheJobsAndSoDoesTheContainer(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	addContainer(cluster)
	setParameters(cluster, unconfined)
	drainByHand(cluster, "compute-0", "new plugin")
	cluster.Advance(5 * time.Minute)
	assert.Contains(t, slurmConf(cluster), confined)
	assert.Equal(t, []string{"compute-0"}, cluster.NodeNames())

	cluster.Finish(job)
	cluster.UntilIdle("compute-1")
	assert.Contains(t, slurmConf(cluster), unconfined)
}

func TestMachineNeverRunsUnconfinedBecauseAContainerJoinedFirst(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 0))
	addContainer(cluster)
	cluster.UntilIdle("compute-0")
	assert.Contains(t, slurmConf(cluster), unconfined)

	cluster.Model.AddUnit("compute")
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, []string{"compute-0"}, cluster.NodeNames())
	assert.Contains(t, cluster.ControllerStatus(), "blocked: compute/1 is set aside: its jobs would not be confined")

	cluster.Model.RemoveUnit("compute/0")
	cluster.UntilIdle("compute-1")
	assert.Contains(t, slurmConf(cluster), confined)
}

func TestMachineStaysConfinedWhileItsUnitIsUnrelated(t *testing.T) {
	cluster := newCluster(t, withNodes("old", 1), withNodes("compute", 0))
	cluster.Submit(onNode("old-0"), "--hold")
	cluster.Model.RemoveRelation(controllerApp, "old")
	addContainer(cluster)
	cluster.Advance(5 * time.Minute)
	assert.Contains(t, slurmConf(cluster), confined)
	assert.Equal(t, []string{"old-0"}, cluster.NodeNames())
}

func TestAContainerClaimsItsOwnMemoryAndNotItsHosts(t *testing.T) {
	for file, limit := range map[string]string{
		"/proc/meminfo":             "MemTotal: 4096000 kB\nMemAvailable: 4000000 kB\n",
		"/sys/fs/cgroup/memory.max": "4194304000\n",
	} {
		cluster := newCluster(t, withNodes("compute", 0))
		addContainer(cluster)
		cluster.Machine("compute/0").WriteFile(file, limit)
		cluster.UntilIdle("compute-0")
		assert.Contains(t, slurmConf(cluster), " RealMemory=3980 ", file)
	}
}
