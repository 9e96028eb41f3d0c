package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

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
