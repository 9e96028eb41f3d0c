//go:build lab

package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestConfigUnderARunningJob(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "main", Units: 2}}, Spares: 2})}
	job := s.Submit("-w", "main-0")
	job.WaitRunning()
	daemons := starts(s.Controller, "slurmctld") + starts(s.Machine("main/0"), "slurmd")
	const typed = "\ufeff# ours\r\nslurmctldparameters=idle_on_node_suspend\r\nJobAcctGatherFrequency=task=30,network=40\r\n" +
		"SlurmctldDebug=verbose SlurmdDebug=verbose\r\nPartitionName=site \\\r\n  Nodes=main-[0-9] MaxTime=5\r\n"

	s.scene("settings apply as people type them", func() {
		s.configureSlurm(typed)
		s.Configure("main", labtest.Config{"partition-config": "DefaultTime=45:00 MaxTime=1:00:00 oversubscribe=FORCE"})
		s.waitSetting("SlurmctldParameters", "enable_configless,idle_on_node_suspend")
		assert.Equal(t, "task=30,network=40", s.setting("JobAcctGatherFrequency"))
		assert.Equal(t, "main-[0-1]", s.Partitions()["site"].Nodes)
		s.Eventually("the partition is oversubscribed", func() error {
			shown, _ := s.Controller.Try("scontrol", "show", "partition", "main")
			return labtest.Expect(strings.Contains(shown, "OverSubscribe=FORCE"), "it is %s", shown)
		})
		assert.Contains(t, s.TryRun("main/1", "set-node-config", labtest.Params{"parameters": "OverSubscribe=FORCE"}).Message, "partition-config")
	})

	s.scene("what would do harm is refused, and says why", func() {
		for _, bad := range []struct{ text, why string }{
			{"MinJobAeg=5", "line 11: MinJobAeg is not a known key; did you mean MinJobAge?"},
			{"StateSaveLocation=/tmp", "StateSaveLocation is set by the charm"},
			{"SelectType=select/linear", "a change of SelectType would lose jobs"},
			{"ProctrackType=proctrack/pgid", "a change of ProctrackType would harm running jobs"},
			{"TaskPlugin=task/nosuch", "not installed"},
			{"KillWait=soon", `Slurm says: KillWait value "soon" is not a valid number`},
		} {
			s.configureSlurm(typed + bad.text)
			s.WaitBlocked(ctl, bad.why)
		}
	})

	s.scene("a file that slurmctld rejects is put back, and not tried again", func() {
		s.settle()
		file := s.Controller.ReadFile("/etc/slurm/slurm.conf")
		s.configureSlurm(typed + "SchedulerType=sched/nosuch")
		// The last scene's status quotes Slurm too, and may still be showing.
		complaint := regexp.MustCompile(`slurm-conf-parameters: Slurm says: .*(?i:sched)`)
		s.WaitStatus("the status quotes slurmctld's complaint", func(status labtest.Status) error {
			unit := status.Units[ctl]
			return labtest.Expect(unit.Workload == "waiting" && complaint.MatchString(unit.Message), "it is %+v", unit)
		})
		assert.Equal(t, file, s.Controller.ReadFile("/etc/slurm/slurm.conf"))
		attempts := func() string { return s.Controller.Run("grep", "-c", "fatal", "/var/log/slurm/slurmctld.log") }
		before := attempts()
		s.pass()
		assert.Equal(t, before, attempts())
	})

	s.scene("with that option bad, one node dead and one busy, a partition still joins", func() {
		s.Machine("main/1").PowerOff()
		s.Deploy(suite.Charm(t, "slurmd"), "late", labtest.Config{"default-node-state": "idle"}, s.Spares[0])
		s.Deploy(suite.Charm(t, "slurmd"), "default", nil, s.Spares[1])
		s.Integrate(labtest.ControllerApp, "late")
		s.Integrate(labtest.ControllerApp, "default")
		s.WaitIdle("late-0")
		s.WaitUnit("default/0", "waiting", `"default" is reserved`)
		assert.NotContains(t, s.Nodes(), "default-0")
		s.RemoveApplication("default")
		s.configureSlurm(typed)
	})

	s.scene("new hardware settings wait for the node's job, and keep an operator's drain", func() {
		busy := s.Submit("-p", "late")
		busy.WaitRunning()
		s.Run("late/0", "set-node-config", labtest.Params{"parameters": "weight=100 realmemory=600 Gres=bandwidth:lustre:4"})
		s.WaitDrained("late-0", "muster: changing")
		s.Run(ctl, "drain", labtest.Params{"nodename": "late/0", "reason": "cabling"})
		assert.Greater(t, s.Node("late-0").RealMemory, 600)
		busy.FinishUndisturbed()
		s.WaitNodes("late-0 has changed", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes["late-0"].RealMemory == 600 && nodes["late-0"].Weight == 100, "it is %+v", nodes["late-0"])
		})
		s.settle()
		s.requireDrained("late-0", "cabling")
		s.Run(ctl, "resume", labtest.Params{"nodename": "late/0"})
		s.Submit("-p", "late", "--gres=bandwidth:lustre:2").FinishUndisturbed()
	})

	s.scene("more memory than the machine has shows in status, and loops nothing", func() {
		s.Run("late/0", "set-node-config", labtest.Params{"parameters": "RealMemory=99999999"})
		s.WaitBlocked(ctl, "late-0 refused by Slurm")
		s.WaitUnit("late/0", "waiting", "RealMemory")
		s.settle()
		s.Run("late/0", "set-node-config", labtest.Params{"reset": true})
		s.WaitIdle("late-0")
	})

	job.FinishUndisturbed()
	assert.Equal(t, daemons, starts(s.Controller, "slurmctld")+starts(s.Machine("main/0"), "slurmd"), "no daemon was restarted")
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
