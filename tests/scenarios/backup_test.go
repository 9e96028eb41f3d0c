package scenarios

import (
	"fmt"
	"io/fs"
	"path"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func backUp(cluster *clustertest.Cluster, params values) string {
	archive := cluster.Run(controller, "create-backup", params)["path"]
	cluster.Advance(15 * time.Second)
	return archive
}

func TestRestoreNamesTheJobsThatItWouldLose(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	kept := cluster.Submit("--mem=100")
	ended := cluster.Submit("--mem=100")
	archive := backUp(cluster, nil)
	assert.Contains(t, cluster.Run(controller, "list-backups", nil)["backups"], path.Base(archive)+"  cluster muster, Slurm 24.11.5")
	cluster.Finish(ended)
	running := cluster.Submit("--mem=100")
	queued := cluster.Submit("--hold")
	cluster.Machine(controller).System.Changes = nil

	refused := cluster.Try(controller, "restore", values{"backup": " " + path.Base(archive) + "\r\n"})
	assert.Equal(t, fmt.Sprintf("this would kill the running job %s, and forget the queued job %s, and bring back the ended job %s, and hold job %[3]s; "+
		"to restore all the same, give force=true", running, queued, ended), refused.Message)
	assert.Equal(t, running, cluster.Run(controller, "restore", values{"backup": archive, "dry-run": true})["running-jobs-lost"])
	assert.Empty(t, cluster.Machine(controller).System.Changes)

	assertUndisturbed(t, cluster, kept)
}

func TestRestoreChecksBeforeItTouchesAnything(t *testing.T) {
	archiveOf := func(options ...option) string {
		cluster := newCluster(t, options...)
		return cluster.Machine(controller).ReadFile(backUp(cluster, nil))
	}
	sound := archiveOf()
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	machine.System.Changes = nil
	for message, content := range map[string]string{
		"it is cut short":                   sound[:len(sound)/2],
		"is damaged, or is not a backup":    "some text",
		`it is a backup of the cluster "b"`: archiveOf(func(spec *clustertest.Spec) { spec.Controller = values{"cluster-name": "b"} }),
		"upgrade Slurm first":               archiveOf(withSlurm(26, 5)),
	} {
		machine.WriteFile("/root/backup", content)
		assert.Contains(t, cluster.Try(controller, "restore", values{"backup": "/root/backup", "force": true}).Message, message)
	}
	assert.Contains(t, cluster.Try(controller, "restore", values{"backup": "typo"}).Message, "there is no file")
	assert.Empty(t, machine.System.Changes)
}

func TestRestoreSurvivesAKillAtAnyStep(t *testing.T) {
	struck := true
	for step := 1; struck; step++ {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit()
		queued := cluster.Submit("--hold")
		archive := backUp(cluster, nil)
		cluster.Model.Unit(controller).KillAt(step)
		struck = cluster.Try(controller, "restore", values{"backup": archive}).Status != jujutest.ActionCompleted
		cluster.Advance(90 * time.Second)
		require.Equal(t, "active: 1 node", cluster.Status(controller), "killed at step %d", step)
		require.Equal(t, slurm.Pending, cluster.Job(queued).State, "killed at step %d", step)
		assertUndisturbed(t, cluster, job)
		require.True(t, struck || step > 50, "the restore has only %d steps", step)
	}
}

func TestBackupOfAPairCausesNoTakeover(t *testing.T) {
	cluster, job := newPair(t)
	assert.Contains(t, cluster.Try(standby, "create-backup", nil).Message, "run the action on slurmctld/0")
	assert.Contains(t, cluster.Try(controller, "create-backup", values{"stop": true}).Message, "a standby would take over")
	cluster.Run(controller, "restore", values{"backup": backUp(cluster, nil)})
	cluster.Advance(5 * takeoverTimeout)
	untilReady(cluster, controller, standby)
	assertUndisturbed(t, cluster, job)
}

func TestBackupIsRestoredOnANewController(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2), withParameters("KillWait=5"))
	running := cluster.Submit()
	queued := cluster.Submit("--hold")
	drainByHand(cluster, "compute-1", "fan")
	successor := cluster.Model.AddUnit(controllerApp).Name()
	cluster.Advance(time.Minute)
	old := cluster.Machine(controller)
	old.ForceRemove()
	cluster.Advance(2 * time.Minute)
	assert.Contains(t, cluster.Try(successor, "promote", nil).Message, "this unit has no job state")

	require.NoError(t, afero.Walk(old.Juju.FS(), stateDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			cluster.Machine(successor).WriteFile(path, old.ReadFile(path))
		}
		return err
	}))
	cluster.Run(successor, "promote", nil)
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "active: 2 nodes; compute-1 out of service (fan)", cluster.Status(successor))
	assertUndisturbed(t, cluster, running)
	assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
}
