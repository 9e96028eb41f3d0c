package slurmd_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const releaseFile = "/run/muster/release"

// removeUnderJob starts a job and the unit's removal, and returns once the hold has begun.
func (c cluster) removeUnderJob() (job string) {
	job = c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Model.RemoveUnit(unit)
	c.untilStatus(unit, "waiting for job "+job)
	return job
}

func TestHoldLastsAsLongAsTheJob(t *testing.T) {
	onEachJuju(t, nil, func(t *testing.T, c cluster) {
		job := c.removeUnderJob()
		assert.Equal(t, "maintenance: waiting for job 1 (no time limit); to requeue: `juju exec --machine "+
			c.machine.Juju.ID()+" -- sudo touch /run/muster/release`", c.Status(unit))
		assert.Equal(t, "muster: leaving", c.Node(node).Reason)
		c.Advance(time.Hour)
		assert.False(t, c.gone())

		c.Finish(job)
		c.Advance(time.Minute)
		assert.True(t, c.gone())
		assert.False(t, c.machine.System.Running("slurmd"))
		for _, path := range []string{"/etc/slurm/slurm.jwks", "/usr/local/sbin/muster-health", "/etc/muster/node.env"} {
			assert.Empty(t, c.machine.ReadFile(path), path)
		}
	})
}

func TestHoldWaitsForASuspendedJob(t *testing.T) {
	c := newCluster(t, nil)
	job := c.removeUnderJob()
	c.Scontrol("suspend", job)
	c.Advance(10 * time.Minute)
	assert.False(t, c.gone())
}

func TestHoldDrainsAgainIfResumed(t *testing.T) {
	c := newCluster(t, nil)
	c.removeUnderJob()
	requests := c.recordRequests()
	c.Scontrol("update", "nodename="+node, "state=resume")
	c.Advance(3 * time.Second)
	assert.Contains(t, *requests, "scontrol update nodename=compute-0 state=drain reason=muster: leaving")
}

func TestHoldReplacesADrainThatCouldBeLifted(t *testing.T) {
	c := newCluster(t, values{"health-check-command": clustertest.SiteCheck})
	c.UntilJob(c.Submit(), slurm.Running)
	c.machine.Check = clustertest.Fails
	c.Advance(3*time.Minute + 7*time.Second)
	require.Contains(t, c.Node(node).Reason, "muster: health")
	requests := c.recordRequests()
	c.Model.RemoveUnit(unit)
	c.untilStatus(unit, "waiting for job")
	assert.Contains(t, *requests, "scontrol update nodename=compute-0 state=drain reason=muster: leaving")

	c.machine.Check = clustertest.Passes
	c.Advance(10 * time.Minute)
	assert.NotContains(t, *requests, "scontrol update nodename=compute-0 state=undrain")
}

func TestDrainTimeoutRequeuesAndKeepsAnOperatorsReason(t *testing.T) {
	c := newCluster(t, values{"drain-timeout": "10m"})
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Scontrol("update", "nodename="+node, "state=drain", "reason=new cable")
	c.Model.RemoveUnit(unit)
	c.Advance(10*time.Minute - time.Second)
	assert.Equal(t, slurm.Running, c.Job(job).State)

	c.Tolerate(slurmtest.NodeSetDown)
	c.Advance(5 * time.Second)
	assert.Equal(t, 1, c.Job(job).Restarts)
	assert.Equal(t, "new cable", c.Node(node).Reason)
	c.Until("the unit has gone", c.gone)
}

func TestDeadlineSurvivesAKilledHook(t *testing.T) {
	c := newCluster(t, values{"drain-timeout": "10m"})
	job := c.removeUnderJob()
	status := c.Status(unit)
	c.Advance(5 * time.Minute)
	c.configure(values{"drain-timeout": "48h"})
	c.Model.Unit(unit).Kill()
	c.Advance(time.Minute)
	assert.Equal(t, status, c.Status(unit))

	c.Tolerate(slurmtest.NodeSetDown)
	c.Advance(5 * time.Minute)
	assert.Equal(t, 1, c.Job(job).Restarts)
}

func TestHoldCanBeKilledAtAnyStep(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Model.RemoveUnit(unit)
	for step := range 60 {
		c.Model.Unit(unit).KillAt(step + 1)
		c.Advance(time.Minute)
	}
	assert.False(t, c.gone())
	assert.Equal(t, slurm.Running, c.Job(job).State)
}

func TestBadDrainTimeoutLeavesTheLastGoodOne(t *testing.T) {
	c := newCluster(t, values{"drain-timeout": "3d"})
	c.configure(values{"drain-timeout": "30"})
	assert.Contains(t, c.Status(unit), `waiting: drain-timeout: "30" must be none, or a time with its unit`)
	deadline := c.Now().Add(72 * time.Hour).Format(time.DateOnly)
	c.removeUnderJob()
	assert.Contains(t, c.Status(unit), deadline)
}

func TestReleaseFileCountsOnlyOnceTheHoldHasBegun(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.WriteFile(releaseFile, "")
	job := c.removeUnderJob()
	c.Advance(10 * time.Minute)

	c.Tolerate(slurmtest.NodeSetDown)
	c.machine.WriteFile(releaseFile, "")
	c.Advance(20 * time.Second)
	assert.Equal(t, 1, c.Job(job).Restarts)
	c.Until("the unit has gone", c.gone)
}

func TestSilenceAloneDoesNotEndTheHold(t *testing.T) {
	c := newCluster(t, nil)
	c.removeUnderJob()
	c.silenceSlurm()
	c.Advance(time.Hour)
	assert.False(t, c.gone())
	assert.Contains(t, c.Status(unit), "waiting for job 1")
}

func TestIdleUnitWaitsForASilentControllerThatStays(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(cluster){
		"it answers":    func(c cluster) { c.Fault = nil },
		"it is removed": func(c cluster) { c.Machine(clustertest.Controller).ForceRemove() },
		"a release":     func(c cluster) { c.machine.WriteFile(releaseFile, "") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, nil)
			c.silenceSlurm()
			c.Model.RemoveUnit(unit)
			c.Advance(time.Hour)
			assert.True(t, c.machine.System.Running("slurmd"), "it may be allocated, and the controller may return")
			assert.Contains(t, c.Status(unit), "waiting for slurmctld, which does not answer; to leave: ")

			end(c)
			c.Advance(3 * time.Minute)
			assert.True(t, c.gone())
		})
	}
}

func TestFinishedJobGetsToReportAfterAnOutage(t *testing.T) {
	c := newCluster(t, nil)
	job := c.removeUnderJob()
	controller := c.Machine(clustertest.Controller)
	controller.System.Mask("slurmctld", true)
	c.Finish(job)
	c.Advance(time.Hour)
	assert.False(t, c.gone())

	controller.System.Mask("slurmctld", false)
	c.UntilJob(job, slurm.Completed)
	c.Until("the unit has gone", c.gone)
}

func TestDestroyedModelDoesNotWaitForAJobThatHasFinished(t *testing.T) {
	onEachJuju(t, nil, func(t *testing.T, c cluster) {
		job := c.Submit()
		c.UntilJob(job, slurm.Running)
		c.Model.Destroy()
		c.Advance(time.Minute)
		c.Machine(clustertest.Controller).System.Mask("slurmctld", true)
		c.Advance(10 * time.Minute)
		assert.False(t, c.gone())

		c.Finish(job)
		require.Len(t, c.machine.Slurm.Steps(), 1, "its slurmstepd lives on")
		c.Advance(6 * time.Minute)
		assert.True(t, c.gone())
	})
}

func TestRemovedApplicationIsHeldThoughGoalStateFails(t *testing.T) {
	onEachJuju(t, nil, func(t *testing.T, c cluster) {
		job := c.Submit()
		c.UntilJob(job, slurm.Running)
		c.Model.FailGoalState("unit not found")
		c.Model.RemoveApplication("compute")
		c.Advance(10 * time.Minute)
		assert.Contains(t, c.Status(unit), "maintenance: waiting for job "+job)
	})
}

func TestUnrelatedUnitRunsSlurmdUntilItsLastJobHasEnded(t *testing.T) {
	c := newClusterOn(t, jujutest.Juju3, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Model.RemoveRelation(clustertest.ControllerApp, "compute")
	c.Advance(20 * time.Minute)
	assert.Equal(t, "waiting: unrelated, and still running job "+job, c.Status(unit))
	assert.True(t, c.machine.System.Running("slurmd"))

	c.Finish(job)
	c.Advance(3 * time.Minute)
	assert.False(t, c.machine.System.Running("slurmd"))
	assert.Contains(t, c.Status(unit), "juju integrate compute:slurmctld")

	c.Model.Integrate(clustertest.ControllerApp, "compute")
	c.UntilIdle(node)
}

// leaveControllersMachine removes a unit from there under a job, which must not freeze the controller.
func (c cluster) leaveControllersMachine(t *testing.T) (shared *clustertest.Machine, job string) {
	shared = c.Machine(clustertest.Controller)
	c.Model.AddUnitOn("compute", shared.Juju)
	c.UntilIdle("compute-1")
	job = c.Submit(clustertest.OnNode("compute-1"))
	c.UntilJob(job, slurm.Running)
	c.Model.RemoveUnit("compute/1")
	c.Advance(20 * time.Minute)
	assert.Equal(t, jujutest.Gone, c.Model.Unit("compute/1").Life())
	assert.Contains(t, c.Status(clustertest.Controller), "compute-1 draining")
	return shared, job
}

func TestHoldOnTheControllersMachineOutlivesItsUnit(t *testing.T) {
	c := newCluster(t, values{"drain-timeout": "30m"})
	shared, job := c.leaveControllersMachine(t)
	c.Tolerate(slurmtest.NodeSetDown)
	c.Advance(12 * time.Minute)
	assert.Equal(t, 1, c.Job(job).Restarts)
	assert.False(t, shared.System.Running("slurmd"))
	assert.NotEmpty(t, shared.ReadFile("/etc/slurm/slurm.jwks"))
}

func TestNextUnitOnAMachineWaitsForTheJobsOfTheLast(t *testing.T) {
	c := newCluster(t, nil)
	shared, job := c.leaveControllersMachine(t)
	c.Model.AddUnitOn("compute", shared.Juju)
	c.untilStatus("compute/2", "waiting for job "+job+", started here under an earlier unit")
	c.Model.RemoveUnit("compute/2")
	c.Advance(20 * time.Minute)

	c.Model.AddUnitOn("compute", shared.Juju)
	c.Advance(time.Minute)
	c.Finish(job)
	c.UntilGone("compute-1")
	c.UntilIdle("compute-3")
	c.Advance(time.Minute)
	assert.Equal(t, "compute-3", shared.Slurm.NodeName())
}

func TestSecondUnitOnAMachineLeavesTheFirstAlone(t *testing.T) {
	c := newCluster(t, nil)
	c.UntilJob(c.Submit(), slurm.Running)
	c.Model.AddUnitOn("compute", c.machine.Juju)
	c.untilStatus("compute/1", "blocked: cannot share a machine with compute/0")
	c.Model.RemoveUnit("compute/1")
	c.Advance(20 * time.Minute)
	assert.Equal(t, jujutest.Gone, c.Model.Unit("compute/1").Life())
	assert.Equal(t, node, c.machine.Slurm.NodeName())
	assert.Contains(t, c.machine.ReadFile("/etc/muster/node.env"), node)
}

func TestNextUnitLetsAFinishedJobReport(t *testing.T) {
	c := newCluster(t, nil)
	shared, job := c.leaveControllersMachine(t)
	c.Model.AddUnitOn("compute", shared.Juju)
	shared.System.Mask("slurmctld", true)
	c.Finish(job)
	c.Advance(2 * time.Minute)
	shared.System.Mask("slurmctld", false)
	c.UntilJob(job, slurm.Completed)
}

func TestDetachedHoldLeavesTheNextUnitsSlurmdAlone(t *testing.T) {
	c := newCluster(t, nil)
	shared, job := c.leaveControllersMachine(t)
	c.Model.AddUnitOn("compute", shared.Juju)
	c.Model.Settle()
	c.Finish(job)
	// The pass after an action takes over before the hold has looked again.
	c.Run("compute/2", "check-health", nil)
	c.UntilGone("compute-1")
	c.UntilIdle("compute-2")
	assert.NotContains(t, shared.System.Changes, "stop slurmd")
}

func TestUnitThatNeverTookOverLeavesTheLastOnesSlurmdAlone(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Model.ForceRemoveUnit(unit)
	c.Advance(2 * time.Minute)
	require.NoError(t, c.machine.Juju.FS().RemoveAll(c.Model.Unit(unit).CharmDir()))
	c.Model.AddUnitOn("compute", c.machine.Juju)
	c.untilStatus("compute/1", "started here under an earlier unit")
	c.Model.RemoveUnit("compute/1")
	c.Advance(20 * time.Minute)
	assert.Equal(t, node, c.machine.Slurm.NodeName())
}

// succeedOnMachineOf removes a unit by force, adds another on its machine, and then makes the record of the
// machine's node unreadable.
func (c cluster) succeedOnMachineOf(t *testing.T, earlier string) (next string) {
	machine := c.Machine(earlier)
	c.Model.ForceRemoveUnit(earlier)
	c.Advance(2 * time.Minute)
	require.NoError(t, machine.Juju.FS().RemoveAll(c.Model.Unit(earlier).CharmDir()))
	next = c.Model.AddUnitOn("compute", machine.Juju).Name()
	c.untilStatus(next, "started here under an earlier unit")
	machine.WriteFile("/var/lib/muster/tenancy.json", `{"version": 99, "data": {}}`)
	return next
}

func TestUnreadableRecordDoesNotCostTheEarlierNodeItsJob(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	next := c.succeedOnMachineOf(t, unit)
	c.Model.RemoveUnit(next)
	c.Advance(20 * time.Minute)
	assert.True(t, c.machine.System.Running("slurmd"))
	assert.Contains(t, c.Status(next), "waiting for job "+job)

	c.Finish(job)
	c.Advance(time.Minute)
	assert.Equal(t, jujutest.Gone, c.Model.Unit(next).Life())
}

func TestDamagedRecordDoesNotLetANewUnitRenameABusySlurmd(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	earlier := c.machine.Slurm.NodeName()
	next := c.succeedOnMachineOf(t, unit)
	c.machine.WriteFile("/var/lib/muster/tenancy.json", "{")
	c.Advance(10 * time.Minute)
	assert.Equal(t, earlier, c.machine.Slurm.NodeName())

	c.Finish(job)
	c.Advance(10 * time.Minute)
	assert.Equal(t, strings.ReplaceAll(next, "/", "-"), c.machine.Slurm.NodeName())
}

func TestUnrelatedUnitWithAnUnreadableRecordAsksAboutTheEarlierNode(t *testing.T) {
	c := newCluster(t, nil)
	c.Model.AddUnit("compute")
	c.UntilIdle("compute-1")
	// The job's batch step runs on the first node, so the second has no process of it.
	c.UntilJob(c.Submit("--nodes=2"), slurm.Running)
	second := c.Machine("compute/1")
	c.succeedOnMachineOf(t, "compute/1")
	c.Model.RemoveRelation(clustertest.ControllerApp, "compute")
	c.Advance(10 * time.Minute)
	assert.True(t, second.System.Running("slurmd"))
}

func TestUnitThatSlurmctldTurnsAwayDoesNotWaitForItsWord(t *testing.T) {
	c := newCluster(t, nil)
	c.Advance(time.Minute)
	c.Model.RemoveUnit(unit)
	c.machine.WriteFile("/etc/slurm/slurm.jwks", `{"keys":[{"kid":"another"}]}`)
	c.machine.System.Crash("slurmd")
	c.Advance(2 * time.Minute)
	assert.True(t, c.gone())
}

func TestUnitWhoseSlurmdHasNotRunSinceTheBootDoesNotWaitForSlurmctld(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	c.machine.Check = clustertest.Fails
	c.machine.Reboot()
	c.Advance(time.Minute)
	c.Model.RemoveUnit(unit)
	c.Advance(2 * time.Minute)
	assert.True(t, c.gone())
}

func TestUnitWhoseNodeWasDroppedWhileItsSlurmdWasDownLeaves(t *testing.T) {
	c := newCluster(t, nil)
	c.Model.RemoveUnit(unit)
	c.machine.System.Mask("slurmd", true)
	c.UntilGone(node)
	c.Advance(10 * time.Minute)
	assert.Contains(t, c.Status(unit), "waiting for `systemctl unmask slurmd`")

	c.machine.System.Mask("slurmd", false)
	c.Advance(2 * time.Minute)
	assert.True(t, c.gone())
}

func TestCleanUpThatIsKilledAfterStoppingSlurmdGoesOn(t *testing.T) {
	c := newCluster(t, nil)
	c.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == unit && !c.machine.System.Running("slurmd") {
			c.BeforeOperation = nil
			c.Model.Unit(unit).Kill()
		}
	}
	c.Model.RemoveUnit(unit)
	c.Advance(5 * time.Minute)
	require.Nil(t, c.BeforeOperation)
	assert.True(t, c.gone())
}

func TestHoldDrainsBeforeItAsksForJobs(t *testing.T) {
	c := newCluster(t, nil)
	drainedFirst := false
	c.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Name != "squeue" {
			return slurmtest.NoFault
		}
		if request.Machine == c.machine {
			assert.Equal(t, "muster: leaving", c.Node(node).Reason)
			drainedFirst = true
		}
		// The controller's passes fail too, so only the unit can have drained the node.
		return slurmtest.Unreachable
	}
	c.Model.RemoveUnit(unit)
	c.Advance(time.Minute)
	assert.True(t, drainedFirst)
	assert.False(t, c.gone())
}
