//go:build lab

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
