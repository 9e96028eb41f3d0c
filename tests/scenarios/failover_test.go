package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const takeoverTimeout = time.Minute

// newPair has two controllers, two nodes, and a job on the first node.
func newPair(t *testing.T, options ...option) (cluster *clustertest.Cluster, job string) {
	cluster = newCluster(t, append(options, withNodes("compute", 2))...)
	job = cluster.Submit(onNode("compute-0"))
	shareState(cluster)
	cluster.Model.AddUnit(controllerApp)
	untilReady(cluster, controller, standby)
	return cluster, job
}

func standsBy(cluster *clustertest.Cluster, primary, other string) bool {
	return cluster.InControl() == primary && strings.Contains(cluster.Status(primary), "backup "+other+" is ready") &&
		cluster.Status(other) == "active: backup controller; "+primary+" is in control"
}

func untilReady(cluster *clustertest.Cluster, primary, other string) {
	cluster.Until(other+" stands by for "+primary, func() bool { return standsBy(cluster, primary, other) })
}

func untilInControl(cluster *clustertest.Cluster, unit string) {
	cluster.Until(unit+" is in control", func() bool { return cluster.InControl() == unit })
}

func TestUnitThatCannotReadTheStorageIsNoStandby(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	shareState(cluster)
	cluster.Machine(cluster.Model.AddUnit(controllerApp).Name()).SetStorage(clustertest.Unmounted)
	untilStatus(cluster, standby, "waiting: cannot be a backup controller: the shared storage at /srv/slurmctld-statefs is not mounted")
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, 1, strings.Count(slurmConf(cluster), "SlurmctldHost="))
}

func TestStandbyCarriesOnWhenThePrimaryLosesPower(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster, job := newPair(t, juju)
		leaving := cluster.Submit(onNode("compute-1"))
		cluster.Model.RemoveUnit("compute/1")
		cluster.Advance(10 * time.Second)
		cut := cluster.Now()
		cluster.Machine(controller).PowerOff()
		untilInControl(cluster, standby)
		assert.Less(t, cluster.Now().Sub(cut), takeoverTimeout+30*time.Second)

		cluster.Finish(leaving)
		cluster.UntilGone("compute-1")
		cluster.Model.AddUnit("compute")
		cluster.UntilIdle("compute-2")
		cluster.Machine("compute/2").Reboot()
		cluster.Advance(time.Minute)
		cluster.UntilIdle("compute-2")
		cluster.Run(standby, "drain", values{"nodename": "compute-2", "reason": "new cable"})
		newer := cluster.Submit("--hold")

		cluster.Machine(controller).Juju.PowerOn()
		untilReady(cluster, standby, controller)
		assert.Equal(t, []string{"compute-0", "compute-2"}, cluster.NodeNames())
		assert.Equal(t, slurm.Pending, cluster.Job(newer).State)
		cluster.Run(controller, "resume", values{"nodename": "compute-2"})
		cluster.UntilIdle("compute-2")
		assertUndisturbed(t, cluster, job)
	})
}

func TestControllersThatCannotReachEachOtherDoNotBothTakeControl(t *testing.T) {
	cluster, job := newPair(t)
	first := cluster.Machine(controller)
	second := cluster.Machine(standby)
	sever(cluster)
	cluster.Advance(5 * takeoverTimeout)
	assert.Equal(t, controller, cluster.InControl())
	assert.Contains(t, cluster.Status(controller), "backup slurmctld/1 is not ready: it cannot reach slurmctld/0")

	first.SetStorage(clustertest.Hanging)
	untilInControl(cluster, standby)
	first.SetStorage(clustertest.Mounted)
	cluster.Advance(5 * takeoverTimeout)
	assert.Equal(t, standby, cluster.InControl())
	second.Slurm.Sever(nil)
	untilReady(cluster, standby, controller)
	assertUndisturbed(t, cluster, job)
}

func TestStandbyTakesOverWithTheRotatedKey(t *testing.T) {
	cluster, job := newPair(t)
	oldKeys := cluster.Machine(controller).ReadFile(keysPath)
	cluster.Run(controller, "rotate-auth-key", nil)
	untilRotated(cluster, oldKeys)
	untilReady(cluster, controller, standby)
	cluster.Machine(controller).PowerOff()
	untilInControl(cluster, standby)
	assert.NoError(t, cluster.Machine("compute/0").Ping())
	assertUndisturbed(t, cluster, job)
}

func TestControllerInChargeHandsOverBeforeItLeaves(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster, job := newPair(t, juju)
		queued := cluster.Submit("--hold")
		removed := cluster.Now()
		cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
		cluster.Model.RemoveUnit(controller)
		untilRemoved(cluster, controller)
		assert.Equal(t, standby, cluster.InControl())
		assert.Less(t, cluster.Now().Sub(removed), takeoverTimeout, "nobody has waited for a takeover")
		assertAtRest(t, cluster)
		assert.Equal(t, "active: 2 nodes; partition compute is DOWN", cluster.Status(standby))
		assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
		assertUndisturbed(t, cluster, job)
	})
}

// Slurm's commands prefer /etc/slurm/slurm.conf to the copy that slurmd keeps up to date.
func TestRemovedControllerLeavesNoSlurmConfToMisleadANodeOnItsMachine(t *testing.T) {
	cluster, job := newPair(t)
	machine := cluster.Machine(controller)
	cluster.Model.AddUnitOn("compute", machine.Juju)
	cluster.UntilIdle("compute-2")
	cluster.Model.RemoveUnit(controller)
	untilRemoved(cluster, controller)
	third := cluster.Model.AddUnit(controllerApp).Name()
	untilReady(cluster, standby, third)
	cluster.Model.RemoveUnit(standby)
	untilRemoved(cluster, standby)
	cluster.Advance(time.Minute)

	assert.NoError(t, machine.Ping())
	assert.Contains(t, machine.ReadFile(confPath+".old"), "SlurmctldHost=")
	cluster.Model.RemoveUnit("compute/2")
	cluster.UntilGone("compute/2", "compute-2")
	assertUndisturbed(t, cluster, job)
}

// Each takeover publishes the same files as the takeover before last.
func TestControlGoesBackAndForthWithoutAFight(t *testing.T) {
	cluster, job := newPair(t)
	for range 3 {
		for _, pair := range [][2]string{{controller, standby}, {standby, controller}} {
			system := cluster.Machine(pair[0]).System
			system.Mask("slurmctld", true)
			untilInControl(cluster, pair[1])
			cluster.Advance(time.Minute)
			system.Mask("slurmctld", false)
			for range 30 {
				cluster.Advance(time.Second)
				require.Equal(t, pair[1], cluster.InControl(), "the controller that has come back must stand by")
			}
			untilReady(cluster, pair[1], pair[0])
		}
	}
	assertAtRest(t, cluster)
	assertUndisturbed(t, cluster, job)
}
