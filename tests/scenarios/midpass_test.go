package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestPartitionStateSetJustBeforeAReconfigureStands(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Advance(90 * time.Second)
	once(t, cluster, saying("squeue"), func() { cluster.Scontrol("update", "partitionname=compute", "state=DOWN") })
	setParameters(cluster, "KillWait=7")
	cluster.Advance(time.Minute)
	assert.Contains(t, slurmConf(cluster), "KillWait=7")
	assert.Equal(t, slurm.PartitionDown, cluster.Partition("compute").State)
}

func TestUnitThatLeavesBetweenTheRoundsOfAPassStaysDrained(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Submit(onNode("compute-1"))
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == controller && op.Name == "scontrol" && op.Args[0] == "update" {
			cluster.BeforeOperation = nil
			cluster.Model.RemoveUnit("compute/1")
			cluster.Model.Advance(5 * time.Second)
			require.Equal(t, "muster: leaving", cluster.Node("compute-1").Reason)
		}
	}
	cluster.Run(controller, "set-maintenance", values{"nodes": "compute-0"})
	require.Nil(t, cluster.BeforeOperation)
	assert.Zero(t, countRequests(cluster.Changes(), "nodename=compute-1 state=undrain"))
}

func TestJobStateWithoutLedgerOrSlurmConfIsNotStarted(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit(onNode("compute-0"))
	machine := cluster.Machine(controller)
	machine.Juju.PowerOff()
	require.NoError(t, machine.Juju.FS().Remove(confPath))
	require.NoError(t, machine.Juju.FS().Remove(ledgerPath))
	machine.Juju.PowerOn()
	cluster.Advance(2 * time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: found job state but neither the ledger nor slurm.conf")
}

// A new unit hears of its relations one hook at a time, and has the old unit's ledger from the start.
func TestRedeployedControllerClosesNoPartition(t *testing.T) {
	cluster := newCluster(t, keepingMachines, withNodes("a", 1), withNodes("b", 1))
	machine := cluster.Machine(controller)
	cluster.Model.RemoveApplication(controllerApp)
	cluster.Advance(10 * time.Minute)
	before := len(cluster.Changes())

	cluster.Model.Deploy("successor", clustertest.ControllerCharm(), jujutest.OnMachines(machine.Juju))
	cluster.Advance(time.Minute)
	cluster.Model.Integrate("successor", "a")
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == "successor/0" && op.Name == "goal-state" && op.Hook == "slurmd-relation-created" {
			cluster.BeforeOperation = nil
			cluster.Model.Integrate("successor", "b")
		}
	}
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "active: 2 nodes", cluster.Status("successor/0"))
	assert.Zero(t, countRequests(cluster.Changes()[before:], "partitionname="))
}
