//go:build lab

package integration

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func jobNumber(t *testing.T, job *labtest.Job) int {
	number, err := strconv.Atoi(job.ID)
	require.NoError(t, err)
	return number
}

// holdJob submits a held job as soon as Slurm takes one.
func (s story) holdJob() (job *labtest.Job) {
	s.t.Helper()
	s.Eventually("Slurm takes a job", func() (err error) {
		job, err = s.TrySubmit("--hold")
		return err
	})
	return job
}

func TestControllerKeepsItsQueueAndItsJobIDs(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}}), t}
	queued := s.holdJob()

	s.scene("a clean restart skips no job id", func() {
		s.Controller.Run("systemctl", "restart", "slurmctld")
		assert.Equal(t, jobNumber(t, queued)+1, jobNumber(t, s.holdJob()))
	})

	s.scene("no job id is given out again after a crash or a power cut", func() {
		const submitTwice = "sbatch --parsable --hold --wrap true >/dev/null; sbatch --parsable --hold --wrap true; "
		given := s.Controller.Run("sh", "-c", submitTwice+"systemctl kill --signal=KILL slurmctld")
		unsaved, err := strconv.Atoi(strings.TrimSpace(given))
		require.NoError(t, err)
		afterCrash := jobNumber(t, s.holdJob())
		assert.Greater(t, afterCrash, unsaved)

		last := jobNumber(t, s.holdJob())
		s.Controller.PowerOff()
		s.Controller.Boot()
		afterCut := jobNumber(t, s.holdJob())
		assert.Greater(t, afterCut, last)
		t.Logf("job %d before the crash and %d after it; %d before the power cut and %d after it", unsaved, afterCrash, last, afterCut)
		s.WaitUnit(ctl, "active", "1 node")
	})

	s.scene("timed passes outlive a refresh that drops one", func() {
		const tick = "juju-tick-slurmctld-0.service"
		s.Controller.Run("systemd-run", "--unit=ticks", "sh", "-c", "while sleep 0.3; do systemctl start "+tick+"; done")
		s.Refresh(labtest.ControllerApp, suite.Charm(t, "slurmctld"))
		s.Eventually("the hook has ended the wait of a tick", func() error {
			journal, _ := s.Controller.Try("journalctl", "--unit", tick)
			return labtest.Expect(strings.Contains(journal, "Stopped "+tick), "no tick was stopped")
		})
		s.Controller.Run("systemctl", "stop", "ticks")
		// Only a tick that Juju answers ends with success.
		s.Controller.Run("timeout", "120", "systemctl", "start", tick)
	})

	s.scene("a pass that is asked for while the agent is down is made later", func() {
		const tick = "juju-tick-slurmctld-0"
		s.Controller.Run("sh", "-ec", "systemctl stop "+tick+".timer 'juju*machine-0*'; systemctl start --no-block "+tick+".service")
		waitTick := func(state string) {
			s.Eventually("the tick is "+state, func() error {
				shown := s.Controller.Run("systemctl", "show", "--property=SubState", tick+".service")
				return labtest.Expect(strings.Contains(shown, state), "it has %s", shown)
			})
		}
		waitTick("auto-restart")
		s.Controller.Run("sh", "-ec", "cd /etc/systemd/system; systemctl start juju*machine-0*.service")
		waitTick("dead")
		s.Controller.Run("systemctl", "start", tick+".timer")
	})

	s.scene("the queue outlives remove-application of a busy controller that needs an operator", func() {
		s.Configure(labtest.ControllerApp, labtest.Config{"stranded-job-retries": "-1"})
		s.WaitBlocked(ctl, "stranded-job-retries")
		free := s.Occupy(ctl)
		s.RemoveApplication(labtest.ControllerApp)
		if suite.Lab().Platform.Juju != lab.Juju3 {
			// This is the moment at which Juju would throw a blocked unit out.
			s.WaitLogged(`is waiting for unit "` + ctl + `" to leave scope`)
		}
		free()
		s.WaitUnit(ctl, "maintenance", "to drop the queue")
		assert.Equal(t, "PENDING", queued.Record().State)
		s.Controller.Run("scancel", "--state=PENDING")
		s.WaitGone(labtest.ControllerApp)
	})
}

func TestLastControllerWaitsAfterItsNodesHaveGone(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{suite.NewCluster(t, labtest.ClusterSpec{
		Compute:    []labtest.Compute{{Name: "compute", Units: 1}},
		Controller: labtest.Config{"slurm-conf-parameters": labtest.ShortTimers + "PartitionName=site Nodes=ALL\n"},
	}), t}
	queued := s.holdJob()
	s.Controller.WriteFile("/run/muster/drop-queue", "", 0o644)
	s.RemoveApplication("compute")
	s.WaitGone("compute")

	s.RemoveUnits(ctl)
	s.WaitUnit(ctl, "maintenance", "it has job "+queued.ID)
	s.WaitPartition("site", "DRAIN")
	assert.Equal(t, "PENDING", queued.Record().State)

	s.typeCommand(s.advice(ctl))
	s.WaitGone(ctl)
}
