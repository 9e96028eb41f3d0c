package scenarios

import (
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

const standby = controllerApp + "/1"

func TestSecondControllerLeadsAndLeavesHarmlessly(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("a", 1))
		job := cluster.Submit()
		cluster.Model.SetLeader(cluster.Model.AddUnit(controllerApp).Name())
		cluster.Deploy(clustertest.App{Name: "b", Units: 1})
		cluster.UntilIdle("b-0")
		assert.Equal(t, "active: standing by; slurmctld/0 is the primary controller; for failover, integrate a filesystem-client or set state-directory", cluster.Status(standby))
		assert.NotContains(t, cluster.Machine(standby).System.Changes, "restart slurmctld")
		assert.Contains(t, cluster.Try(standby, "plan", nil).Message, "run the action on slurmctld/0")

		before := len(cluster.Changes())
		cluster.Model.RemoveUnit(standby)
		cluster.Advance(10 * time.Minute)
		assert.Empty(t, cluster.Changes()[before:])
		assertUndisturbed(t, cluster, job)
	})
}

func TestRemovingThePrimaryRetiresNothing(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, keepingMachines, withNodes("compute", 2))
		job := cluster.Submit()
		conf := slurmConf(cluster)
		cluster.Model.AddUnit(controllerApp)
		cluster.Advance(time.Minute)
		cluster.Run(controller, "create-backup", values{"stop": true})
		before := len(cluster.Changes())
		cluster.Model.RemoveUnit(controller)
		cluster.Advance(time.Minute)
		cluster.Machine(controller).WriteFile(dropQueuePath, "")
		cluster.Advance(10 * time.Minute)

		assert.Empty(t, cluster.Changes()[before:])
		assert.Equal(t, conf, cluster.Machine(controller).ReadFile(confPath+".old"))
		assertUndisturbed(t, cluster, job)
		assert.Contains(t, cluster.Status(standby), "run the promote action")
		assert.False(t, cluster.Machine(standby).System.Running("slurmctld"))
	})
}

func TestPromoteRefusesWhatWouldLoseJobs(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit()
	cluster.Model.AddUnit(controllerApp)
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Try(standby, "promote", nil).Message, "only the leader")
	cluster.Model.SetLeader(standby)
	assert.Contains(t, cluster.Try(standby, "promote", nil).Message, "is still the primary")
	cluster.Machine(controller).ForceRemove()
	cluster.Advance(2 * time.Minute)
	assert.Contains(t, cluster.Try(standby, "promote", nil).Message, "has no job state")

	cluster.Tolerate(slurmtest.StateLost)
	cluster.Run(standby, "promote", values{"without-state": true})
	cluster.Advance(time.Minute)
	cluster.UntilIdle("compute-0")
	assertUndisturbed(t, cluster, cluster.Submit())
}

const keysPath = "/etc/slurm/slurm.jwks"

func untilRotated(cluster *clustertest.Cluster, oldKeys string) {
	cluster.Until("the rotation has ended", func() bool {
		keys := cluster.Machine(controller).ReadFile(keysPath)
		return keys != oldKeys && strings.Count(keys, `"kid"`) == 1 && strings.HasPrefix(cluster.Status(controller), "active")
	})
}

func TestRotationCutsNoNodeOff(t *testing.T) {
	for seed := range uint64(6) {
		cluster := newCluster(t, withNodes("compute", 3), func(spec *clustertest.Spec) { spec.Juju.Seed = seed })
		leader := controller
		if seed%2 == 1 {
			leader = cluster.Model.AddUnit(controllerApp).Name()
			cluster.Model.SetLeader(leader)
		}
		cluster.Advance(time.Minute)
		job := cluster.Submit("--nodes=3")
		oldKeys := cluster.Machine(controller).ReadFile(keysPath)
		cluster.BeforeOperation = func(jujutest.Operation) {
			for _, unit := range cluster.Model.Units("compute") {
				assert.NoError(t, cluster.Machine(unit.Name()).Ping(), unit.Name())
			}
		}
		cluster.Run(leader, "rotate-auth-key", nil)
		assert.Contains(t, cluster.Run(leader, "rotate-auth-key", nil)["status"], "already under way")
		untilRotated(cluster, oldKeys)
		cluster.BeforeOperation = nil

		assertAtRest(t, cluster)
		assertUndisturbed(t, cluster, job)
		assert.Equal(t, cluster.Machine(controller).ReadFile(keysPath), cluster.Machine("compute/2").ReadFile(keysPath))
	}
}

func TestRotationWaitsForANodeThatIsDown(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	oldKeys := cluster.Machine(controller).ReadFile(keysPath)
	cluster.Machine("compute/1").PowerOff()
	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(20 * time.Minute)
	require.Contains(t, cluster.Status(controller), "key rotation waits for compute/1")

	cluster.Machine("compute/1").Juju.PowerOn()
	untilRotated(cluster, oldKeys)
	cluster.UntilIdle("compute-0", "compute-1")
}

func TestRotationIsRefusedWhereSlurmHoldsOneKey(t *testing.T) {
	cluster := newCluster(t, withSlurm(23, 11), withNodes("compute", 1))
	assert.Contains(t, cluster.Try(controller, "rotate-auth-key", nil).Message, "holds one key at a time")
	assert.Equal(t, slurm.Running, cluster.Job(cluster.Submit()).State)
}
