package scenarios

import (
	"slices"
	"strings"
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

const takeoverTimeout = time.Minute

func shareState(cluster *clustertest.Cluster) {
	cluster.Model.SetConfig(controllerApp, values{"state-directory": clustertest.SharedStorage})
}

// newPair has two controllers, two nodes, and a job on the first node.
func newPair(t *testing.T, options ...option) (cluster *clustertest.Cluster, job string) {
	cluster = newCluster(t, append(options, withNodes("compute", 2))...)
	job = cluster.Submit(onNode("compute-0"))
	shareState(cluster)
	cluster.Model.AddUnit(controllerApp)
	untilReady(cluster, controller, standby)
	return cluster, job
}

func backsUp(cluster *clustertest.Cluster, primary, backup string) bool {
	return cluster.InControl() == primary && strings.Contains(cluster.Status(primary), "backup "+backup+" is ready") &&
		cluster.Status(backup) == "active: backup controller; "+primary+" is in control"
}

func untilReady(cluster *clustertest.Cluster, primary, backup string) {
	cluster.Until(backup+" backs up "+primary, func() bool { return backsUp(cluster, primary, backup) })
}

func untilInControl(cluster *clustertest.Cluster, unit string) {
	cluster.Until(unit+" is in control", func() bool { return cluster.InControl() == unit })
}

func untilStatus(cluster *clustertest.Cluster, unit, text string) {
	cluster.Until(unit+" says "+text, func() bool { return strings.Contains(cluster.Status(unit), text) })
}

func untilRemoved(cluster *clustertest.Cluster, unit string) {
	cluster.Until(unit+" has gone", func() bool { return cluster.Model.Unit(unit).Life() == jujutest.Gone })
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

func TestUnitThatCannotReadTheStorageIsNoBackup(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	shareState(cluster)
	cluster.Machine(cluster.Model.AddUnit(controllerApp).Name()).SetStorage(clustertest.Unmounted)
	untilStatus(cluster, standby, "waiting: cannot be a backup controller: the shared storage at /srv/slurmctld-statefs is not mounted")
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, 1, strings.Count(slurmConf(cluster), "SlurmctldHost="))
}

func TestBackupCarriesOnWhenThePrimaryLosesPower(t *testing.T) {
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

func TestBackupTakesOverWithTheRotatedKey(t *testing.T) {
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

func TestLastControllerWaitsForItsQueue(t *testing.T) {
	for name, end := range map[string]func(*clustertest.Cluster, string){
		"the queue empties": func(cluster *clustertest.Cluster, job string) { require.NoError(t, cluster.ByHand("scancel", job)) },
		"the operator drops it": func(cluster *clustertest.Cluster, _ string) {
			cluster.Machine(controller).WriteFile("/run/muster/drop-queue", "")
		},
	} {
		onEachJuju(t, func(t *testing.T, juju option) {
			cluster := newCluster(t, juju, withNodes("compute", 1))
			queued := cluster.Submit("--hold")
			cluster.Model.RemoveUnit(controller)
			cluster.Advance(time.Hour)
			assert.Equal(t, "maintenance: waiting for 1 job; to drop the queue: `juju exec --machine 0 -- sudo touch /run/muster/drop-queue`; it has job "+queued,
				cluster.Status(controller), name)
			end(cluster, queued)
			untilRemoved(cluster, controller)
		})
	}
}

func TestLastControllerHandsItsQueueToAUnitThatIsAddedLater(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 1))
		job := cluster.Submit()
		shareState(cluster)
		cluster.Advance(time.Minute)
		cluster.Model.RemoveUnit(controller)
		untilStatus(cluster, controller, "waiting for 1 job")
		cluster.Model.AddUnit(controllerApp)
		untilRemoved(cluster, controller)
		untilStatus(cluster, standby, "active: 1 node")
		cluster.Advance(10 * time.Minute)
		assertUndisturbed(t, cluster, job)
	})
}

func TestDestroyedModelWaitsOnlyForRunningJobs(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster, job := newPair(t, juju)
		cluster.Submit("--hold")
		cluster.Model.Destroy()
		cluster.Advance(20 * time.Minute)
		assert.Contains(t, cluster.Status(controller), "waiting for 1 job")
		assertUndisturbed(t, cluster, job)
		cluster.Finish(job)
		cluster.Until("the model is empty", func() bool { return len(cluster.Model.Applications()) == 0 })
	})
}

// Each return of control publishes the very files that were published two takeovers ago.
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
