//go:build lab

package integration

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestBackupAndRestore(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	s.Slurm = suite.Slurm(s.Machine("compute/0"))
	running := s.Submit("--no-requeue")
	queued := s.Submit("--hold")
	running.WaitRunning()
	made := s.Run(ctl, "create-backup", nil).Results

	s.scene("a backup is checksummed, and only root can read it", func() {
		assert.Contains(t, s.Controller.Run("sha256sum", made["path"]), made["sha256"])
		s.Controller.Run("sh", "-ec", `cd "$(mktemp -d)"; tar -xzf "$0"; sha256sum --check SHA256SUMS`, made["path"])
		_, err := s.Controller.TryAsUser("cat", made["path"])
		assert.ErrorContains(t, err, "Permission denied")
		assert.Contains(t, s.Run(ctl, "list-backups", nil).Results["backups"], made["backup"]+"  cluster muster")
		assert.Equal(t, "RUNNING", running.Record().State)
	})

	s.scene("a restore names the running job that it would lose, and can be undone", func() {
		later := s.Submit()
		later.WaitRunning()
		refused := s.TryRun(ctl, "restore", labtest.Params{"backup": made["backup"]})
		assert.Contains(t, refused.Message, "kill the running job "+later.ID)
		later.FinishUndisturbed()

		forgotten := s.Submit("--hold")
		undo := s.Run(ctl, "restore", labtest.Params{"backup": made["backup"], "force": true}).Results["undo"]
		s.waitOpen(ctl)
		assert.Empty(t, forgotten.Record().State)
		s.Run(ctl, "restore", labtest.Params{"backup": undo, "force": true})
		s.waitOpen(ctl)
		assert.Equal(t, "PENDING", forgotten.Record().State)
	})

	s.scene("without slurmctld's word, every job comes back held and none is disturbed", func() {
		ended := s.Submit()
		ended.WaitRunning()
		older := s.Run(ctl, "create-backup", nil).Results["backup"]
		s.waitOpen(ctl)
		ended.Finish()
		s.Controller.Run("systemctl", "mask", "--now", "slurmctld")
		assert.Contains(t, s.TryRun(ctl, "restore", labtest.Params{"backup": older}).Message, "slurmctld does not answer")
		s.Run(ctl, "restore", labtest.Params{"backup": older, "force": true})
		s.Controller.Run("systemctl", "unmask", "slurmctld")
		s.waitOpen(ctl)
		// Slurm finds that a job is missing when its node registers, but not in the first 20 seconds.
		s.Eventually("Slurm has requeued the job that has ended", func() error {
			s.Machine("compute/0").Run("systemctl", "restart", "slurmd")
			record := ended.Record()
			return labtest.Expect(record.State == "PENDING", "it is %+v", record)
		})
		waitHeld(ended)
		assert.Len(t, ended.Starts(), 1)
		running.FinishUndisturbed()
		s.Controller.Run("scontrol", "release", queued.ID)
		queued.FinishUndisturbed()
	})
}

func TestMoveToANewController(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	s.Slurm = suite.Slurm(s.Machine("compute/0"))
	running := s.Submit("--no-requeue")
	running.WaitRunning()
	queued := s.Submit("--dependency=afterok:" + running.ID)

	s.scene("the cluster moves to a new controller under its jobs", func() {
		s.moveController(func() {})
		s.waitOpen(second)
		running.FinishUndisturbed()
		queued.FinishUndisturbed()
	})
}

func TestHeldNodeFollowsTheControllerToItsNewAddress(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	node := s.Machine("compute/0")
	s.Slurm = suite.Slurm(node)
	running := s.Submit("--no-requeue")
	running.WaitRunning()
	s.RemoveUnits("compute/0")
	s.WaitUnit("compute/0", "maintenance", "waiting for job "+running.ID)

	// A slurmd that is down as the new controller starts is not sent its address.
	s.moveController(func() { node.Run("systemctl", "kill", "--kill-whom=main", "--signal=KILL", "slurmd") })
	s.Eventually("slurmd has the new controller", func() error {
		_, err := node.Try("squeue")
		return err
	})
	assert.Contains(t, node.ReadFile("/etc/systemd/system/slurmd.service.d/50-muster.conf"), s.Machine(second).Address)
	running.FinishUndisturbed()
	s.WaitGone("compute/0")
	// The job's record is purged within seconds, so only the log still says that the result arrived.
	assert.Contains(t, s.Machine(second).ReadFile("/var/log/slurm/slurmctld.log"), "JobId="+running.ID+" WEXITSTATUS 0")
}

// moveController follows the manual. It calls meanwhile when no slurmctld runs.
func (s story) moveController(meanwhile func()) {
	s.AddUnits(labtest.ControllerApp, s.AddMachines(lab.Slurm, 1, lab.Head)...)
	s.WaitUnit(second, "active", "standing by")
	last := s.Run(ctl, "create-backup", labtest.Params{"stop": true}).Results["path"]
	meanwhile()
	copied := path.Join("/root", path.Base(last))
	s.Machine(second).WriteFile(copied, s.Controller.ReadFile(last), 0o600)
	s.WaitUnit(second, "waiting", "restore its last backup on this unit")
	s.Run(second, "restore", labtest.Params{"backup": copied})
	s.WaitUnit(ctl, "waiting", second+" has restored the last backup; remove this unit")
	s.RemoveUnits(ctl)
	s.WaitGone(ctl)
	s.Eventually("the new unit is promoted", func() error {
		result := s.TryRun(second, "promote", nil)
		return labtest.Expect(!result.Failed, "%s", result.Message)
	})
}

func TestAccountingBackups(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})
	hosts := cluster.AddMachines(lab.Slurm, 2, lab.Head)
	a := accountingLab{Model: cluster.Model, Slurm: cluster.Slurm, t: t, controller: cluster.Controller, login: cluster.Controller}
	s := story{t: t, Cluster: cluster}
	s.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, hosts[0])
	s.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, s.Machine("compute/0"))
	s.Integrate("slurmdbd", "mysql")
	s.Integrate(labtest.ControllerApp, "slurmdbd")
	s.waitSetting("AccountingStorageHost", hosts[0].Address)
	accounted := func() *labtest.Job {
		job := s.Submit()
		job.FinishUndisturbed()
		a.awaitAccount(job, "COMPLETED compute compute-0")
		return job
	}
	early := accounted()

	s.scene("the database is backed up and restored", func() {
		made := s.Run("slurmdbd/0", "create-backup", nil).Results
		assert.Contains(t, s.Run("slurmdbd/0", "list-backups", nil).Results["backups"], made["backup"]+"  cluster muster")
		late := accounted()
		assert.Contains(t, s.TryRun("slurmdbd/0", "restore", labtest.Params{"backup": made["backup"]}).Message, "since the backup")
		s.Run("slurmdbd/0", "restore", labtest.Params{"backup": made["backup"], "force": true})
		s.WaitUnit("slurmdbd/0", "active", "ready")
		a.awaitAccount(early, "COMPLETED compute compute-0")
		assert.Empty(t, s.Controller.Run("sacct", "--noheader", "--jobs", late.ID))
		accounted()
	})

	s.scene("a second unit takes over while the first is down", func() {
		s.AddUnits("slurmdbd", hosts[1])
		s.WaitUnit("slurmdbd/1", "active", "backup host")
		s.waitSetting("AccountingStorageBackupHost", hosts[1].Address)
		hosts[0].Run("systemctl", "mask", "--now", "slurmdbd")
		accounted()
		hosts[0].Run("systemctl", "unmask", "slurmdbd")
		s.Dispatch("slurmdbd/0", "update-status")
		s.WaitUnit("slurmdbd/0", "active", "ready")
		accounted()
	})

	s.scene("no record is lost to a power cut of the first", func() {
		hosts[0].PowerOff()
		job := s.Submit()
		job.FinishUndisturbed()
		a.awaitAccount(early, "COMPLETED compute compute-0")
		hosts[0].Boot()
		a.awaitAccount(job, "COMPLETED compute compute-0")
	})
}
