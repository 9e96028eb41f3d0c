//go:build lab

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// The README's commands, through the juju client, on machines that have no Slurm yet.
func TestDeploy(t *testing.T) {
	t.Parallel()
	suite.Charm(t, "slurmctld")
	suite.Charm(t, "slurmd")
	model := suite.NewModel(t)
	machines := model.AddMachines(lab.Bare, 3)
	s := story{t: t, Cluster: &labtest.Cluster{Model: model, Slurm: suite.Slurm(machines[0]), Controller: machines[0]}}

	s.scene("each unit says what to do next", func() {
		s.Juju("deploy", "./dist/slurmctld.charm", "slurmctld", "--to", "0")
		s.Juju("deploy", "./dist/slurmd.charm", "slurmd", "-n", "2", "--to", "1,2")
		s.WaitUnit(ctl, "active", "integrate a slurmd application")
		s.WaitUnit("slurmd/0", "blocked", "juju integrate")
		s.Juju("integrate", "slurmctld", "slurmd")
		s.WaitBlocked(ctl, "slurmd-[0-1] new (run node-configured)")
		s.WaitUnit("slurmd/0", "waiting", "run `juju run slurmd/0 node-configured`")
	})

	s.scene("no job starts on a node before it is configured", func() {
		s.WaitNodes("both are in the partition", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(len(nodes["slurmd-0"].Partitions)+len(nodes["slurmd-1"].Partitions) == 2, "they are %+v", nodes)
		})
		job := s.Submit()
		job.Wait("waits for a node", func(r labtest.JobRecord) bool { return r.State == "PENDING" && r.Reason != "None" })
		assert.Contains(t, s.Run(ctl, "resume", labtest.Params{"nodename": "slurmd/0"}).Results["skipped"], "run node-configured")
		require.Empty(t, job.Starts())

		assert.Contains(t, s.Juju("run", "slurmd/0", "slurmd/1", "node-configured", "--wait=5m"), "shortly")
		job.FinishUndisturbed()
		s.WaitIdle("slurmd-0", "slurmd-1")
	})

	s.scene("jobs run, and share a node", func() {
		hosts := s.Juju("exec", "--machine", "0", "--", "srun", "-N2", "hostname")
		assert.ElementsMatch(t, []string{machines[1].Hostname, machines[2].Hostname}, strings.Fields(hosts))
		first := s.Submit("-w", "slurmd-0")
		second := s.Submit("-w", "slurmd-0")
		first.WaitRunning()
		second.WaitRunning()
		first.FinishUndisturbed()
		second.FinishUndisturbed()

		s.WaitActive()
		units := s.Status().Units
		assert.Equal(t, []string{"6817/tcp"}, units[ctl].Ports)
		assert.Contains(t, units["slurmd/0"].Ports, "6818/tcp")
		assert.Regexp(t, `^\d\d\.\d\d\.\d+$`, units[ctl].Version)
		assert.Contains(t, s.Run(ctl, "show-current-config", nil).Results["slurm.conf"], "PartitionName=slurmd Nodes=slurmd-[0-1]")
	})

	s.scene("a second pass changes nothing", func() {
		s.settle()
		s.pass()
		state := func() string {
			return s.setting("BOOT_TIME") + s.Controller.Run("sh", "-c",
				"stat -c '%n %i %y' /etc/slurm/* /var/lib/slurm/slurmctld/muster-* /var/lib/muster/*; sdiag | grep UPDATE_ || true")
		}
		before := state()
		s.pass()
		assert.Equal(t, before, state())
	})

	s.scene("units that were never configured leave together, and are never resumed", func() {
		filler := s.Submit("--nodes=2", "--exclusive")
		filler.WaitRunning()
		queued := s.Submit()
		units := s.AddUnits("slurmd", s.AddMachines(lab.Slurm, 2)...)
		s.WaitNodes("they are in the partition", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(len(nodes["slurmd-2"].Partitions)+len(nodes["slurmd-3"].Partitions) == 2, "they are %+v", nodes)
		})
		s.Run(ctl, "drain", labtest.Params{"nodename": "slurmd/0", "reason": "new fan"})
		s.RemoveUnits(units...)
		s.WaitNodesGone("slurmd-2", "slurmd-3")
		s.requireDrained("slurmd-0", "new fan")

		resumed := s.Run(ctl, "resume", labtest.Params{"nodename": "slurmd-[0-3]"}).Results
		assert.Equal(t, "slurmd-0", resumed["nodes"])
		assert.Equal(t, "slurmd-1: already in service\nslurmd-[2-3]: not known to Slurm", resumed["skipped"])
		assert.Empty(t, queued.Starts())
		filler.FinishUndisturbed()
		queued.FinishUndisturbed()
		s.WaitIdle("slurmd-0", "slurmd-1")
	})

	s.scene("the daemons come back after a power cut, in either order", func() {
		queued := s.Submit("--nodes=2", "--hold")
		queued.WaitSaved()
		for _, machine := range machines {
			machine.PowerOff()
		}
		for _, i := range []int{1, 0, 2} {
			machines[i].Boot()
		}
		s.WaitIdle("slurmd-0", "slurmd-1")
		s.Controller.Run("scontrol", "release", queued.ID)
		queued.Finish()
	})
}
