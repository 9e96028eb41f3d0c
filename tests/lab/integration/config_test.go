//go:build lab

package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
