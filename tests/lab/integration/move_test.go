//go:build lab

package integration

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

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
