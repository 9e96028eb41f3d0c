//go:build lab

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestLostNodes(t *testing.T) {
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "spot", Units: 2}}, Spares: 1})}
	first := s.Machine("spot/0")
	second := s.Machine("spot/1")

	s.scene("a node that Slurm marked down returns unaided; one that an operator drained does not", func() {
		job := s.Submit("-w", "spot-0")
		job.WaitRunning()
		s.Controller.Run("scontrol", "update", "nodename=spot-1", "state=drain", "reason=bad DIMM")
		first.PowerOff()
		second.PowerOff()
		s.WaitNodes("both are down", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes["spot-0"].Is("DOWN") && nodes["spot-1"].Is("DOWN"), "they are %+v", nodes)
		})
		second.Boot()
		first.Boot()
		job.Finish()
		assert.Equal(t, []string{"spot-0", "spot-0"}, job.Starts())

		s.WaitNodes("spot-1 responds", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(!nodes["spot-1"].Is("NOT_RESPONDING"), "it is %+v", nodes["spot-1"])
		})
		s.pass()
		assert.True(t, s.Node("spot-1").Is("DRAIN"))
		assert.Contains(t, s.Node("spot-1").Reason, "bad DIMM")
	})

	s.scene("a node that reboots returns unaided, whether or not Slurm expected it", func() {
		job := s.Submit("-w", "spot-0")
		job.WaitRunning()
		first.PowerOff()
		first.Boot()
		job.Wait("is requeued", func(r labtest.JobRecord) bool { return r.Restarts == 1 })
		job.Finish()
		assert.Len(t, job.Starts(), 2)

		s.WaitIdle("spot-0")
		s.Controller.Run("scontrol", "reboot", "spot-0")
		s.Eventually("the machine is off", func() error { return labtest.Expect(!first.Lab.Running(), "it runs") })
		first.PowerOff()
		s.pass()
		assert.True(t, s.Node("spot-0").Is("REBOOT_ISSUED"))
		assert.NotContains(t, s.Node("spot-0").Reason, "muster")
		first.Boot()
		s.WaitIdle("spot-0")
	})

	s.scene("a job whose machine dies runs again on its replacement", func() {
		job := s.Submit("--exclusive")
		require.Equal(t, "spot-0", job.WaitRunning())
		first.PowerOff()
		s.ForceRemoveMachine(first)
		s.AddUnits("spot", s.Spares...)
		job.Finish()
		assert.Equal(t, []string{"spot-0", "spot-2"}, job.Starts())
		s.WaitNodesGone("spot-0")
	})
}

func TestStrandedJob(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Compute:    []labtest.Compute{{Name: "small", Units: 1}, {Name: "large", Units: 1}},
		Controller: labtest.Config{"stranded-job-retries": "0", "slurm-conf-parameters": labtest.ShortTimers + "PartitionName=both Nodes=ALL"},
	})}
	s.Run("small/0", "set-node-config", labtest.Params{"parameters": "RealMemory=1000"})
	s.WaitNodes("small-0 is small", func(nodes map[string]labtest.Node) error {
		return labtest.Expect(nodes["small-0"].RealMemory == 1000, "it is %+v", nodes["small-0"])
	})
	s.WaitIdle("small-0")
	s.settle()

	// Capacity goes and returns with scontrol, since a reconfigure makes Slurm retry by itself.
	stranded := s.Submit("-p", "both", "--mem=3000", "--hold")
	held := s.Submit("-p", "both", "--mem=3000", "--hold")
	s.Controller.Run("scontrol", "update", "partitionname=both", "nodes=small-0")
	s.Controller.Run("scontrol", "release", stranded.ID)
	isStranded := func(r labtest.JobRecord) bool { return r.Reason == "BadConstraints" && r.Priority == 0 }
	stranded.Wait("is stranded", isStranded)
	// Slurm has one retry left from the last reconfigure. It spends it in the sweep that ends this job.
	s.Submit("-p", "small", "--time=1").Wait("is out of time", func(r labtest.JobRecord) bool { return r.State == "TIMEOUT" || r.State == "" })
	stranded.Wait("is stranded", isStranded)

	s.Controller.Run("scontrol", "update", "partitionname=both", "nodes=small-0,large-0")
	s.Submit("-p", "both", "--mem=3000").FinishUndisturbed()
	s.pass()
	s.WaitUnit(ctl, "active", "job "+stranded.ID+" stranded")
	require.True(t, isStranded(stranded.Record()), "with recovery off, it stays stuck beside a node that fits")

	reconfigured := s.setting("BOOT_TIME")
	s.Configure(labtest.ControllerApp, labtest.Config{"stranded-job-retries": "20"})
	stranded.FinishUndisturbed()
	assert.Equal(t, reconfigured, s.setting("BOOT_TIME"), "no reconfigure did it")
	assert.Equal(t, "JobHeldUser", held.Record().Reason)
}
