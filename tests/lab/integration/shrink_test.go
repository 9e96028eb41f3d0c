//go:build lab

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestRemovalKeepsJobs(t *testing.T) {
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "b", Units: 1}, {Name: "a", Units: 2}}})}

	s.scene("a job outlives remove-unit, and a pinned one keeps the node defined", func() {
		running := s.Submit("-p", "a", "-w", "a-1", "--exclusive")
		running.WaitRunning()
		pinned := s.Submit("-p", "a", "-w", "a-1")
		s.RemoveUnits("a/1")
		s.WaitUnit("a/1", "maintenance", "job "+running.ID)
		s.pass()
		s.WaitUnit(ctl, "active", "a-1 draining (jobs "+running.ID+", "+pinned.ID+")")

		s.Controller.Run("scontrol", "suspend", running.ID)
		s.pass()
		assert.Regexp(t, `a-1: draining.*\n.*\n.*job `+running.ID+` \(alice, SUSPENDED`, s.plan().Text())

		file := s.Controller.ReadFile("/etc/slurm/slurm.conf")
		s.Controller.Run("systemctl", "mask", "--now", "slurmctld")
		s.WaitBlocked(ctl, "slurmctld is masked")
		assert.Equal(t, file, s.Controller.ReadFile("/etc/slurm/slurm.conf"), "no answer changes nothing")
		assert.Equal(t, "maintenance", s.Status().Units["a/1"].Workload, "nor does it end the hold")
		s.Controller.Run("systemctl", "unmask", "slurmctld")
		s.pass()

		running.Wait("is still suspended", func(r labtest.JobRecord) bool { return r.State == "SUSPENDED" })
		s.Controller.Run("scontrol", "resume", running.ID)
		running.FinishUndisturbed()
		s.WaitGone("a/1")
		s.WaitUnit(ctl, "active", "a-1 purging (job "+pinned.ID+")")
		assert.Equal(t, "PENDING", pinned.Record().State)

		assert.Contains(t, s.Run(ctl, "evict", labtest.Params{"nodes": "a/1"}).Results["jobs"], "left: it requires these nodes")
		assert.Contains(t, s.Run(ctl, "evict", labtest.Params{"nodes": "a/1", "cancel": true}).Results["jobs"], "cancelled")
		s.WaitNodesGone("a-1")
	})

	s.scene("a partition closes at once, and outlives every job that may name it", func() {
		inB := s.Submit("-p", "b", "--exclusive")
		inB.WaitRunning()
		inEither := s.Submit("-p", "a,b")
		require.Equal(t, "a-0", inEither.WaitRunning())
		queued := s.Submit("-p", "b")

		s.RemoveApplication("b")
		s.WaitPartition("b", "DRAIN")
		_, err := s.TrySubmit("-p", "b")
		require.ErrorContains(t, err, "Required partition not available")
		s.Eventually("a is the default", func() error { return labtest.Expect(s.Partitions()["a"].Default, "it is not") })

		queued.WaitSaved()
		s.Controller.PowerOff()
		s.Controller.Boot()
		require.Equal(t, "DRAIN", s.Partitions()["b"].State)

		inB.FinishUndisturbed()
		assert.Contains(t, s.Run(ctl, "evict", labtest.Params{"partition": "b", "move-to": "a"}).Results["jobs"], "moved to a")
		queued.FinishUndisturbed()
		s.WaitNodesGone("b-0")
		if suite.Lab().Platform.Slurm == lab.Stable {
			s.WaitUnit(ctl, "active", "partition b closing (job "+inEither.ID+")")
			require.Equal(t, "DRAIN", s.Partitions()["b"].State)
		} else {
			s.WaitPartition("b", "") // Later releases spare a job that runs in its other partition.
		}

		inEither.FinishUndisturbed()
		s.WaitPartition("b", "")
	})

	// The controller goes too, so the last unit must see for itself that it is idle.
	s.scene("destroy-model finishes", func() {
		s.Destroy()
		s.WaitDestroyed()
	})
}

func TestGrowAndShrink(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "a", Units: 1}, {Name: "b", Units: 1}}})}
	bystander := s.Submit("-p", "a")
	bystander.WaitRunning()
	slurmd := starts(s.Machine("a/0"), "slurmd")

	s.scene("an application is unrelated, and related again halfway", func() {
		job := s.Submit("-p", "b")
		job.WaitRunning()
		s.RemoveRelation(labtest.ControllerApp, "b")
		s.WaitPartition("b", "DRAIN")
		s.WaitDrained("b-0", "muster: leaving")
		if suite.Lab().Platform.Juju == lab.Juju3 {
			s.WaitUnit("b/0", "waiting", "unrelated, and still running job "+job.ID)
		} else {
			s.WaitUnit("b/0", "maintenance", "to relate again, first run")
			s.typeCommand(s.advice("b/0"))
		}
		s.Integrate(labtest.ControllerApp, "b")
		s.WaitPartition("b", "UP")
		s.WaitActive("b/0")
		s.Submit("-p", "b").FinishUndisturbed()
		job.FinishUndisturbed()
	})

	s.scene("a partition stays for the record of a job that has just ended", func() {
		s.configureSlurm("MinJobAge=3600")
		s.waitSetting("MinJobAge", "3600")
		job := s.Submit("-p", "b")
		job.FinishUndisturbed()
		s.RemoveApplication("b")
		// Later releases of Slurm spare a job that has also named another partition, so there the test checks only the
		// job's record.
		if suite.Lab().Platform.Slurm == lab.Stable {
			s.WaitUnit(ctl, "active", "partition b closing (job "+bystander.ID+")")
		} else {
			s.WaitUnit(ctl, "active", "partition b closing (finished job") // The last scene's records may be there too.
		}
		assert.Contains(t, s.plan().Text(), "job "+job.ID+" (alice, COMPLETED")
		bystander.FinishUndisturbed()
		s.WaitUnit(ctl, "active", "partition b closing (finished job")
		require.Equal(t, "DRAIN", s.Partitions()["b"].State)
		s.configureSlurm("")
		s.WaitPartition("b", "")
		s.WaitNodesGone("b-0")
	})

	s.scene("one node grows to eight and shrinks to one, under a reservation of all nodes", func() {
		bystander = s.Submit()
		bystander.WaitRunning()
		units := s.AddUnits("a", s.AddMachines(lab.Slurm, 7)...)
		s.WaitIdle("a-1", "a-2", "a-3", "a-4", "a-5", "a-6", "a-7")
		s.Submit("--nodes=8").FinishUndisturbed()
		s.Controller.Run("scontrol", "create", "reservation", "ReservationName=outage", "Nodes=ALL",
			"StartTime=now+7days", "Duration=60", "Users=root", "Flags=MAINT,IGNORE_JOBS")
		s.RemoveUnits(units...)
		s.WaitUnit(ctl, "active", "1 node")
		s.WaitNodes("one is left", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(len(nodes) == 1, "they are %v", nodes)
		})
		assert.Equal(t, "a-0\n", s.Controller.Run("sinfo", "--noheader", "--format=%N"))
		assert.Contains(t, s.Controller.Run("scontrol", "show", "reservation", "outage"), " Nodes=a-0 ")
	})

	bystander.FinishUndisturbed()
	assert.Equal(t, slurmd, starts(s.Machine("a/0"), "slurmd"), "the node that stayed noticed nothing")
}
