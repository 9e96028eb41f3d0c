//go:build lab

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestRotationDoesNotWaitForAUnitThatHasGone(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"slurm-conf-parameters": "MinJobAge=3600"},
		Compute:    []labtest.Compute{{Name: "compute", Units: 1}},
	})}
	s.Submit().Finish()
	s.RemoveUnits("compute/0")
	s.WaitGone("compute/0")

	const keys = "/etc/slurm/slurm.jwks"
	old := s.Controller.ReadFile(keys)
	began := time.Now()
	s.Juju("run", ctl, "rotate-auth-key", "--wait=3m")
	s.Eventually("the rotation ends", func() error {
		now := s.Controller.ReadFile(keys)
		return labtest.Expect(now != old && strings.Count(now, `"kid"`) == 1, "the status is %q", s.Status().Units[ctl].Message)
	})
	t.Logf("the rotation took %s", time.Since(began).Round(time.Second))
	assert.Equal(t, "compute-0\n", s.Controller.Run("sinfo", "--noheader", "--format=%N"), "a job's record still names the node")
}

// srunStream runs one srun after another until it is told to stop, and prints how each ended.
const srunStream = `until [ -e "$1" ]; do srun -N2 true 2>&1 && echo ok || echo failed; sleep 0.5; done`

func TestRotateAndRefresh(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "work", Units: 3}}, Spares: 1})}
	job := s.Submit("-w", "work-0")
	queued := s.Submit("--hold")
	job.WaitRunning()
	s.Run(ctl, "drain", labtest.Params{"nodename": "work/2", "reason": "spare parts"})
	daemons := starts(s.Controller, "slurmctld") + starts(s.Machine("work/0"), "slurmd")

	var outcomes strings.Builder
	const stop = lab.Home + "/stop-stream"
	submitter := s.Controller
	if suite.Lab().Platform.Slurm == lab.Mixed {
		submitter = s.Machine("work/0") // Whatever the charms do, a queued srun of 26.05 fails on nodes of 24.11.
	}
	stream := submitter.Lab.UserCommand(t.Context(), "sh", "-c", srunStream, "stream", stop)
	stream.Stdout = &outcomes
	require.NoError(t, stream.Start())

	s.scene("the key is replaced; a unit that is down delays that", func() {
		const keyFile = "/etc/slurm/slurm.jwks"
		old := s.Controller.ReadFile(keyFile)
		late := s.Machine("work/2")
		late.PowerOff()
		s.Run(ctl, "rotate-auth-key", nil)
		s.WaitStatus("only work/2 is late", func(status labtest.Status) error {
			return labtest.Expect(strings.HasPrefix(status.Units[ctl].Message, "key rotation waits for work/2;"), "it is %+v", status.Units[ctl])
		})
		late.Boot()
		s.Eventually("every unit has only the new key", func() error {
			current := s.Controller.ReadFile(keyFile)
			return labtest.Expect(current != old && strings.Count(current, `"kid"`) == 1 && late.ReadFile(keyFile) == current, "not yet")
		})
		s.WaitActive(ctl, "work/0", "work/1")
	})

	s.scene("both charms are refreshed", func() {
		for application, charm := range map[string]string{"work": "slurmd", labtest.ControllerApp: "slurmctld"} {
			s.RefreshUnit(application+"/0", suite.Charm(t, charm))
			s.WaitActive(application + "/0")
		}
		s.settle()
		assert.Contains(t, s.Node("work-2").Reason, "spare parts")
	})

	s.scene("a second controller stands by, and retires nothing when it goes", func() {
		standby := s.AddUnits(labtest.ControllerApp, s.Spares...)[0]
		s.WaitUnit(standby, "active", "standing by")
		_, err := s.Spares[0].Try("pgrep", "--exact", "slurmctld")
		require.Error(t, err)
		s.RemoveUnits(standby)
		s.WaitGone(standby)
		s.pass()
		assert.Equal(t, labtest.Partition{State: "UP", Nodes: "work-[0-2]", Default: true}, s.Partitions()["work"])
	})

	s.Controller.RunAsUser("touch", stop)
	require.NoError(t, stream.Wait())
	assert.Greater(t, strings.Count(outcomes.String(), "ok\n"), 10)
	assert.NotContains(t, outcomes.String(), "failed")
	assert.Equal(t, "PENDING", queued.Record().State)
	job.FinishUndisturbed()
	assert.Equal(t, daemons, starts(s.Controller, "slurmctld")+starts(s.Machine("work/0"), "slurmd"), "no daemon was restarted")
}
