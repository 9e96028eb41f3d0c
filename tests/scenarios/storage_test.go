package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func shareState(cluster *clustertest.Cluster) {
	cluster.Model.SetConfig(controllerApp, values{"state-directory": clustertest.SharedStorage})
}

func TestClusterBecomesAPairAndGoesBack(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster, job := newPair(t, juju)
		queued := cluster.Submit("--hold")
		assert.Equal(t, "slurmctld/0 is in control; backup slurmctld/1 is ready", cluster.Plan().Control())
		assert.Empty(t, cluster.Machine(controller).ReadFile(ledgerPath), "one copy is in force")
		assertAtRest(t, cluster)

		cluster.Model.SetConfig(controllerApp, values{"state-directory": ""})
		untilStatus(cluster, standby, "for failover, integrate a filesystem-client or set state-directory")
		assertAtRest(t, cluster)
		assert.Equal(t, stateDir, cluster.Machine(controller).StateDir())
		assert.False(t, cluster.Machine(standby).System.Running("slurmctld"))
		assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
		assertUndisturbed(t, cluster, job)
	})
}

func TestMoveOfTheStateSurvivesAKillAtAnyStep(t *testing.T) {
	for _, back := range []bool{false, true} {
		struck := true
		for step := 1; struck; step++ {
			cluster := newCluster(t, withNodes("compute", 1))
			job := cluster.Submit()
			queued := cluster.Submit("--hold")
			want := clustertest.SharedStorage
			cluster.Advance(slurmtest.SaveInterval)
			shareState(cluster)
			if back {
				cluster.Advance(time.Minute)
				cluster.Model.SetConfig(controllerApp, values{"state-directory": ""})
				want = stateDir
			}
			struck = false
			cluster.BeforeOperation = func(op jujutest.Operation) {
				if op.Unit != controller || op.Hook != "config-changed" || op.Index != step || struck {
					return
				}
				struck = true
				if step%3 == 0 {
					cluster.Machine(controller).Reboot()
				} else {
					cluster.Model.Unit(controller).Kill()
				}
			}
			cluster.Advance(90 * time.Second)
			require.Contains(t, cluster.Machine(controller).StateDir(), want, "killed at step %d", step)
			require.Equal(t, "active: 1 node", cluster.Status(controller), "killed at step %d", step)
			require.Equal(t, slurm.Pending, cluster.Job(queued).State, "killed at step %d", step)
			assertUndisturbed(t, cluster, job)
			require.True(t, struck || step > 50, "the move has only %d steps", step)
		}
	}
}

func TestStateStaysWhereItIsIfTheStorageIsUnfit(t *testing.T) {
	for storage, status := range map[clustertest.Storage]string{
		clustertest.Unmounted: "is not mounted", clustertest.Hanging: "hangs", clustertest.Full: "no space left",
	} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit()
		cluster.Machine(controller).SetStorage(storage)
		cluster.Machine(controller).System.Changes = nil
		shareState(cluster)
		cluster.Model.AddUnit("compute")
		cluster.UntilIdle("compute-1")
		assert.Regexp(t, "^blocked: .*"+status, cluster.ControllerStatus())
		assert.NotContains(t, cluster.Machine(controller).System.Changes, "stop slurmctld")

		cluster.Machine(controller).SetStorage(clustertest.Mounted)
		cluster.Until("the state has moved", func() bool { return cluster.Machine(controller).StateDir() != stateDir })
		assertUndisturbed(t, cluster, job)
	}
}

func TestMountRelationGivesTheStorage(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.Deploy("files", jujutest.NewCharm(t, nil, "name: files\nrequires: {mount: {interface: mount_info}}"))
	mount := cluster.Model.Integrate(controllerApp, "files")
	untilStatus(cluster, controller, "waiting for files to mount /srv/slurmctld-statefs")
	assert.Equal(t, `"/srv/slurmctld-statefs"`, mount.Data(controllerApp)["mountpoint"])
	assert.Equal(t, stateDir, cluster.Machine(controller).StateDir())

	mount.SetData("files/0", juju.Bag{"mounted": "true"})
	cluster.Model.AddUnit(controllerApp)
	untilReady(cluster, controller, standby)
}

func TestNothingShrinksWhileTheStorageFails(t *testing.T) {
	for storage, status := range map[clustertest.Storage]string{
		clustertest.Unmounted: "is not mounted", clustertest.Hanging: "hangs", clustertest.Full: "is full",
	} {
		t.Run(string(storage), func(t *testing.T) {
			cluster, job := newPair(t)
			queued := cluster.Submit("--hold")
			cluster.Advance(10 * time.Second)
			setOnBoth := func(storage clustertest.Storage) {
				cluster.Machine(controller).SetStorage(storage)
				cluster.Machine(standby).SetStorage(storage)
			}
			setOnBoth(storage)
			conf := slurmConf(cluster)
			cluster.Model.RemoveUnit("compute/1")
			cluster.Advance(10 * time.Minute)
			assert.Regexp(t, "^blocked: the shared storage at /srv/slurmctld-statefs "+status, cluster.ControllerStatus())
			assert.Equal(t, conf, slurmConf(cluster))

			setOnBoth(clustertest.Mounted)
			cluster.Until("the node has left", func() bool { return slices.Equal(cluster.NodeNames(), []string{"compute-0"}) })
			assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
			assertUndisturbed(t, cluster, job)
		})
	}
}

func TestNoEmptyClusterStartsOnAMountPoint(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	shareState(cluster)
	cluster.Advance(time.Minute)
	machine := cluster.Machine(controller)
	machine.PowerOff()
	machine.SetStorage(clustertest.Unmounted)
	machine.Juju.PowerOn()
	cluster.Advance(3 * time.Minute)
	assert.False(t, machine.System.Running("slurmctld"))

	machine.SetStorage(clustertest.Mounted)
	untilStatus(cluster, controller, "active: 1 node")
	assertUndisturbed(t, cluster, job)
}
