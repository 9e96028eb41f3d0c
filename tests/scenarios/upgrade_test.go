package scenarios

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func upgradeStep(cluster *clustertest.Cluster, unit, step string) *jujutest.Action {
	return cluster.Try(unit, "upgrade-slurm", values{"step": step, "release": "26.05"})
}

func takeSteps(t *testing.T, cluster *clustertest.Cluster, steps ...string) (last report.Upgrade) {
	t.Helper()
	for _, step := range steps {
		action := upgradeStep(cluster, controller, step)
		require.Equal(t, jujutest.ActionCompleted, action.Status, "%s: %s", step, action.Message)
		last = report.Upgrade{}
		require.NoError(t, json.Unmarshal([]byte(action.Results["json"]), &last))
	}
	return last
}

func newUpgrade(t *testing.T) (cluster *clustertest.Cluster, job string) {
	cluster = newCluster(t, withNodes("compute", 1))
	cluster.Machine(controller).System.Slurm = "26.05.5"
	return cluster, cluster.Submit()
}

func TestControllerIsUpgradedOnlyStoppedAndBackedUp(t *testing.T) {
	cluster, job := newUpgrade(t)
	machine := cluster.Machine(controller)
	assert.Contains(t, machine.ReadFile("/etc/apt/preferences.d/00-muster-slurm"), "24[.]11")
	assert.Contains(t, upgradeStep(cluster, controller, "install").Message, "has not been stopped and backed up")

	assert.NotEmpty(t, takeSteps(t, cluster, "stop").Backup)
	machine.Reboot()
	cluster.Advance(10 * time.Minute)
	assert.False(t, machine.System.Running("slurmctld"))
	assert.Contains(t, cluster.Status(controller), "maintenance: stopped for Slurm 26.05")
	assert.Contains(t, upgradeStep(cluster, controller, "start").Message, "does not have Slurm 26.05 yet")

	takeSteps(t, cluster, "install")
	assert.Contains(t, upgradeStep(cluster, controller, "finish").Message, "halfway")
	assert.True(t, takeSteps(t, cluster, "start", "status").Up)
	assert.Contains(t, machine.ReadFile("/etc/apt/preferences.d/00-muster-slurm"), "26[.]05")
	assert.Equal(t, report.Upgrade{Version: 1, Installed: "26.05.5", Leads: true}, takeSteps(t, cluster, "finish"))
	assertUndisturbed(t, cluster, job)
}

func TestPrimaryHandsNothingToAStandbyThatIsStoppedForAnUpgrade(t *testing.T) {
	cluster, job := newPair(t)
	cluster.Machine(standby).System.Slurm = "26.05.5"
	cluster.Run(standby, "upgrade-slurm", values{"step": "stop", "release": "26.05"})
	cluster.Advance(time.Minute)
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, controller, cluster.InControl())
	assert.Contains(t, cluster.Status(controller), "it is stopped for an upgrade")
	assertUndisturbed(t, cluster, job)

	cluster.Run(standby, "upgrade-slurm", values{"step": "finish"})
	untilInControl(cluster, standby)
	untilRemoved(cluster, controller)
}

func TestGoingBackLosesNoJobUnasked(t *testing.T) {
	cluster, job := newUpgrade(t)
	takeSteps(t, cluster, "stop", "install", "start")
	cluster.Advance(time.Minute)
	late := cluster.Submit("--hold")
	assert.Contains(t, upgradeStep(cluster, controller, "restore").Message, "forget the queued job "+late)
	assert.Contains(t, upgradeStep(cluster, controller, "revert").Message, "has not been restored")
	assert.Equal(t, slurm.Pending, cluster.Job(late).State)
	assertUndisturbed(t, cluster, job)
}

func TestUpgradeAndItsUndoingSurviveAKillAtAnyOperation(t *testing.T) {
	struck := true
	for operation := 1; struck; operation += 3 {
		cluster, job := newUpgrade(t)
		struck = false
		for _, step := range []string{"stop", "install", "start", "restore", "revert", "finish"} {
			cluster.Model.Unit(controller).KillAt(operation)
			struck = upgradeStep(cluster, controller, step).Status != jujutest.ActionCompleted || struck
			cluster.Advance(15 * time.Second)
			takeSteps(t, cluster, step)
		}
		require.Equal(t, "24.11.5", takeSteps(t, cluster, "status").Installed)
		untilStatus(cluster, controller, "active: 1 node")
		assertUndisturbed(t, cluster, job)
	}
}

func TestSecondUpgradeUnderAJobKeepsItWithinSlurmsWindow(t *testing.T) {
	const node = "compute/0"
	cluster, job := newUpgrade(t)
	cluster.Advance(time.Minute)
	install := func(release string) *jujutest.Action {
		cluster.Machine(node).System.Slurm = release + ".1"
		return cluster.Try(node, "upgrade-slurm", values{"step": "install", "release": release})
	}
	for _, release := range []string{"25.11", "26.05"} {
		action := install(release)
		require.Equal(t, jujutest.ActionCompleted, action.Status, action.Message)
	}
	refusal := "job " + job + " still runs on Slurm 24.11, which 26.11 cannot talk to"
	assert.Contains(t, install("26.11").Message, refusal)
	assert.Contains(t, cluster.Try(node, "upgrade-slurm", values{"step": "check", "release": "26.11"}).Results["json"], refusal)
}

func TestEveryUnitListsItsSessionsForAnUpgrade(t *testing.T) {
	cluster, _ := newUpgrade(t)
	for _, unit := range []string{controller, "compute/0"} {
		cluster.Machine(unit).WriteFile("/proc/812/status", "Name:\tsrun\nPid:\t812\nPPid:\t1\n")
		assert.Contains(t, upgradeStep(cluster, unit, "status").Results["json"], `"sessions":["srun (pid 812)"]`, unit)
	}
}

func TestRemovedPrimaryDoesNotConvertTheStateInTheMiddleOfAnUpgrade(t *testing.T) {
	for name, pause := range map[string]time.Duration{"before the standby has reported its stop": 0, "afterwards": time.Minute} {
		t.Run(name, func(t *testing.T) {
			cluster, job := newPair(t)
			for _, unit := range []string{standby, controller} {
				cluster.Machine(unit).System.Slurm = "26.05.5"
				cluster.Run(unit, "upgrade-slurm", values{"step": "stop", "release": "26.05"})
			}
			takeSteps(t, cluster, "install")
			cluster.Advance(pause)
			cluster.Model.RemoveUnit(controller)
			cluster.Advance(10 * time.Minute)
			assert.False(t, cluster.Machine(controller).System.Running("slurmctld"))
			assert.Contains(t, cluster.Status(controller), "`juju run "+standby+" upgrade-slurm step=finish`")

			cluster.Run(standby, "upgrade-slurm", values{"step": "finish"})
			untilInControl(cluster, standby)
			untilRemoved(cluster, controller)
			assertUndisturbed(t, cluster, job)
		})
	}
}

func TestRemovedControllerThatAnUpgradeHasOnlyStoppedRunsForItsJobs(t *testing.T) {
	for name, place := range map[string]func(*clustertest.Cluster){"its own disk": func(*clustertest.Cluster) {}, "shared storage": shareState} {
		t.Run(name, func(t *testing.T) {
			cluster, job := newUpgrade(t)
			place(cluster)
			cluster.Advance(5 * time.Minute)
			takeSteps(t, cluster, "stop")
			cluster.Model.RemoveUnit(controller)
			cluster.Advance(10 * time.Minute)
			assert.Contains(t, cluster.Status(controller), "it has job "+job)
			assertUndisturbed(t, cluster, job)
			cluster.Finish(job)
			untilRemoved(cluster, controller)
		})
	}
}

// removeHalfway removes the only controller, which has shared storage, after some steps of an upgrade. It then adds a unit.
func removeHalfway(t *testing.T, steps ...string) (cluster *clustertest.Cluster, job string) {
	cluster, job = newUpgrade(t)
	shareState(cluster)
	cluster.Advance(5 * time.Minute)
	takeSteps(t, cluster, steps...)
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assert.False(t, cluster.Machine(controller).System.Running("slurmctld"))
	assert.Contains(t, cluster.Status(controller), "a unit that you add takes them over, if package-source gives it Slurm 24.11")
	cluster.Model.AddUnit(controllerApp)
	untilRemoved(cluster, controller)
	return cluster, job
}

func TestLastControllerThatIsHalfwayHandsItsJobsToAUnitOfTheOldRelease(t *testing.T) {
	cluster, job := removeHalfway(t, "stop", "install")
	untilInControl(cluster, standby)
	assertUndisturbed(t, cluster, job)
}

func TestStandbyIsPromotedOnARestoreThatItsPrimaryHasNotSettled(t *testing.T) {
	cluster, job := removeHalfway(t, "stop", "install", "start", "restore")
	untilStatus(cluster, standby, "run the promote action")
	cluster.Run(standby, "promote", nil)
	untilStatus(cluster, standby, "active: 1 node")
	assertUndisturbed(t, cluster, job)
}

func TestLastControllerThatIsHalfwayLeavesItsJobsInABackup(t *testing.T) {
	cluster, job := newUpgrade(t)
	takeSteps(t, cluster, "stop", "install")
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "it is stopped for an upgrade, and may have jobs; to keep the queue")
	archive := makeLastBackup(t, cluster)

	cluster.Model.AddUnit(controllerApp)
	cluster.Advance(time.Minute)
	cluster.Machine(standby).WriteFile("/root/backup", cluster.Machine(controller).ReadFile(archive))
	cluster.Run(standby, "restore", values{"backup": "/root/backup", "force": true})
	cluster.Machine(controller).WriteFile(dropQueuePath, "")
	untilRemoved(cluster, controller)
	cluster.Run(standby, "promote", nil)
	untilInControl(cluster, standby)
	assertUndisturbed(t, cluster, job)
}

// stopBothOnOneMachine puts slurmdbd beside slurmctld, and stops both for an upgrade.
func stopBothOnOneMachine(t *testing.T) (s sharedMachine, accounting string) {
	s = shareMachineOf(t, controller)
	accounting = s.add("accounting")
	s.machine.System.Slurm = "26.05.5"
	takeSteps(t, s.Cluster, "stop")
	upgradeStep(s.Cluster, accounting, "stop")
	return s, accounting
}

func TestDaemonsOnOneMachineEachKeepTheirWayBack(t *testing.T) {
	s, accounting := stopBothOnOneMachine(t)
	s.Run(accounting, "upgrade-slurm", values{"step": "finish"})
	takeSteps(t, s.Cluster, "restore", "revert", "finish")
	assert.Empty(t, savedPackages(s))
}

func TestDaemonThatHasLeftAMachineKeepsNoOldPackagesThere(t *testing.T) {
	s, accounting := stopBothOnOneMachine(t)
	s.Model.RemoveUnit(accounting)
	untilRemoved(s.Cluster, accounting)
	require.NotEmpty(t, savedPackages(s))
	takeSteps(t, s.Cluster, "finish")
	assert.Empty(t, savedPackages(s))
}

func savedPackages(s sharedMachine) []string {
	saved, err := afero.Glob(s.machine.Juju.FS(), "/var/cache/muster/slurm-*")
	require.NoError(s.t, err)
	return saved
}
