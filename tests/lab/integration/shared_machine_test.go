//go:build lab

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestLastUnitHoldsItsMachine(t *testing.T) {
	slow(t)
	t.Parallel()
	volume, err := suite.Lab().NewVolume("shared-machine", 16)
	require.NoError(t, err)
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})
	cluster.Slurm = suite.Slurm(cluster.Machine("compute/0"))
	p := pair{story: story{t: t, Cluster: cluster}, volume: volume}
	p.AddUnits("compute", p.Controller)
	others := p.AddUnits(labtest.ControllerApp, p.AddMachines(lab.Slurm, 2, lab.Head)...)
	p.addStorage()
	waitInControl := func(units ...string) (inControl string) {
		p.Eventually("another controller is in control", func() error {
			for _, inControl = range units {
				if p.isInControl(inControl) {
					return nil
				}
			}
			return labtest.Expect(false, "none of %v is", units)
		})
		return inControl
	}
	for _, unit := range others {
		p.WaitUnit(unit, "active", ctl+" is in control")
	}
	p.WaitIdle("compute-1")

	p.scene("a controller holds for the job of a node that has left its machine", func() {
		job := p.start("compute-1")
		p.RemoveUnits("compute/1")
		p.WaitGone("compute/1")
		p.RemoveUnits(ctl)
		p.WaitUnit(ctl, "maintenance", "waiting for job "+job.ID)
		waitInControl(others...)
		assert.Equal(t, "RUNNING", job.Record().State)
		job.FinishUndisturbed()
		p.WaitGone(ctl)
	})

	p.scene("a controller holds for a session, which can start steps after slurmctld has stopped", func() {
		leaving := waitInControl(others...)
		machine := p.Machine(leaving)
		job, ends := p.Launch(machine, "salloc", "sh", "-c", `"$@" && srun true`, "session")
		p.RemoveUnits(leaving)
		p.WaitUnit(leaving, "maintenance", "waiting for salloc (pid ")
		_, err := machine.Try("systemctl", "is-active", "slurmctld")
		require.Error(t, err)
		p.Eventually("the job is seen again", func() error {
			_, err := job.TryRecord()
			return err
		})
		job.Release()
		require.NoError(t, ends())
		p.WaitGone(leaving)
		_, err = machine.Try("systemctl", "is-active", "sackd")
		assert.Error(t, err)
		_, err = machine.Try("test", "-L", "/etc/slurm/slurm.conf")
		assert.Error(t, err)
	})
}
