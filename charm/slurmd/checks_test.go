package slurmd_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The machine has 16000 MiB, of which jobs may have 14896. The margin is 318.
const leastHealthyMemory = 14896 - 318

var withSiteCheck = values{"health-check-command": clustertest.SiteCheck}

func (c cluster) drained() bool { return c.Node(node).Flags.HasAny(slurm.FlagDrain) }

func TestHealthyNodeAsksSlurmOnlyToCompareItsConfiguration(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	c.untilStatus(unit, "active: node compute-0 is ready")
	requests := c.recordRequests()
	changes := slices.Clone(c.machine.System.Changes)
	c.Submit(clustertest.For(10 * time.Minute))
	c.configure(values{"node-metadata": "rack=4"})
	c.Advance(time.Hour)
	assert.LessOrEqual(t, len(*requests), 31, "one for each check")
	assert.Equal(t, []string{"scontrol show config"}, slices.Compact(*requests))
	assert.Equal(t, changes, c.machine.System.Changes)
}

func TestMemoryThresholdFollowsTheNodesDefinition(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.System.SetAvailableMemory(leastHealthyMemory)
	assert.Equal(t, map[string]string{
		"healthy": "true", "available-mib": "14578", "expected-mib": "14896", "margin-mib": "318",
		"memory":  "passed: 14578 MiB of memory available, 14896 MiB expected",
		"command": "passed: health-check-command is not set",
		"slurmd":  "passed: slurmd signs requests, and has the configuration that is in force",
	}, c.Run(unit, "check-health", nil))

	c.machine.System.SetAvailableMemory(leastHealthyMemory - 1)
	assert.Equal(t, "false", c.Run(unit, "check-health", nil)["healthy"])
	assert.True(t, c.drained())

	c.Run(unit, "set-node-config", values{"parameters": "memspeclimit=2048"})
	c.UntilIdle(node)
}

func TestLeakDrainsOnlyAnIdleNodeAndNamesItsHolder(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.machine.System.SetAvailableMemory(5000)
	c.machine.WriteFile("/proc/77/status", "Name:\tleaky\nPid:\t77\nPPid:\t1\nRssAnon:\t 9216000 kB\n")
	c.Advance(20 * time.Minute)
	assert.False(t, c.drained())

	c.Finish(job)
	c.Until("the node is drained", c.drained)
	const why = "idle with 5000 MiB of memory available, 14896 MiB expected; the largest holder is the process leaky, pid 77 (9000 MiB): end it or reboot"
	assert.Equal(t, "muster: health: "+why, c.Node(node).Reason)
	c.Advance(time.Second)
	assert.Equal(t, "waiting: unhealthy: "+why, c.Status(unit))

	c.machine.System.SetAvailableMemory(15500)
	c.UntilIdle(node)
	c.untilStatus(unit, "is ready")
}

func TestTmpfsIsNamedIfItHoldsMore(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.System.SetAvailableMemory(5000)
	c.machine.WriteFile("/proc/77/status", "Name:\tsmall\nPid:\t77\nRssAnon:\t 2048 kB\n")
	c.machine.Juju.Install("df", host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		return host.Output{Stdout: []byte("    Used Mounted on\n     900 /run\n10240000 /dev/shm\n")}, nil
	}))
	assert.Contains(t, c.Run(unit, "check-health", nil)["memory"], "the tmpfs /dev/shm (10000 MiB): delete its files")
}

func TestBriefDipDoesNotDrain(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.System.SetAvailableMemory(5000)
	c.Model.Clock().AfterFunc(8*time.Second, func() { c.machine.System.SetAvailableMemory(15500) })
	assert.Equal(t, "true", c.Run(unit, "check-health", nil)["healthy"])
	assert.False(t, c.drained())
}

func TestJobThatStartsDuringASampleSparesTheNode(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.System.SetAvailableMemory(5000)
	looks := 0
	c.onListJobs(func() (host.Output, bool) {
		// The sixth look is the one after the last sample.
		looks++
		if looks == 6 {
			c.Submit()
		}
		return host.Output{}, false
	})
	assert.Contains(t, c.Run(unit, "check-health", nil)["memory"], "busy with job 1")
	assert.False(t, c.drained())
}

// A slurmstepd that crashes leaves its socket, which is all that scontrol goes by.
func TestSocketOfACrashedStepDoesNotHideALeak(t *testing.T) {
	c := newCluster(t, nil)
	c.onListJobs(func() (host.Output, bool) { return host.Output{Stdout: []byte(`{"jobs":[{"job_id":5}]}`)}, true })
	c.machine.System.SetAvailableMemory(5000)
	c.Until("the node is drained", c.drained)
}

func (c cluster) onListJobs(answer func() (out host.Output, answered bool)) {
	c.machine.Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if slices.Contains(cmd.Args, "listjobs") {
				if out, answered := answer(); answered {
					return out, nil
				}
			}
			return next.Run(ctx, cmd)
		})
	})
}

func TestUnknownIdlenessNeitherDrainsNorUndrains(t *testing.T) {
	c := newCluster(t, nil)
	broken := true
	require.NoError(t, c.machine.Juju.FS().Remove("/proc/1/status"), "no process can be seen either")
	c.onListJobs(func() (host.Output, bool) {
		return host.Output{Stderr: []byte("scontrol: fatal: no\n"), ExitCode: 1}, broken
	})
	c.machine.System.SetAvailableMemory(5000)
	c.Advance(20 * time.Minute)
	assert.False(t, c.drained())

	broken = false
	c.Until("the node is drained", c.drained)
	broken = true
	c.machine.System.SetAvailableMemory(15500)
	c.Advance(20 * time.Minute)
	assert.True(t, c.drained())
}

func TestMemoryCheckIsOffInAContainerUnlessAskedFor(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.WriteFile("/run/systemd/container", "lxc\n")
	c.machine.System.SetAvailableMemory(5000)
	assert.Equal(t, "passed: idle-memory-check is off", c.Run(unit, "check-health", nil)["memory"])
	c.configure(values{"idle-memory-check": " On\r\n"})
	assert.True(t, c.drained())
}

func TestCheckThatHangsOrCrashesTwiceInARowDrains(t *testing.T) {
	t.Parallel()
	for complaint, fault := range map[string]clustertest.CheckResult{"did not finish": clustertest.Hangs, "crashed": clustertest.Crashes} {
		t.Run(complaint, func(t *testing.T) {
			c := newCluster(t, withSiteCheck)
			for range 2 {
				c.machine.Check = fault
				c.untilStatus(unit, "the node is drained if that happens again")
				assert.False(t, c.drained())
				c.machine.Check = clustertest.Passes
				c.untilStatus(unit, "is ready")
			}

			c.machine.Check = fault
			c.Advance(6 * time.Minute)
			assert.True(t, c.drained())
			assert.Contains(t, c.Node(node).Reason, "muster: health: health-check-command "+complaint)
			assert.Contains(t, c.Status(unit), "waiting: unhealthy: health-check-command "+complaint)
			c.machine.Check = clustertest.Passes
			c.UntilIdle(node)
		})
	}
}

func TestMissingCheckProgramDecidesNothing(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	c.configure(values{"health-check-command": "nosuch"})
	c.Advance(10 * time.Minute)
	assert.False(t, c.drained())
	assert.Regexp(t, "^waiting: health-check-command: .*nosuch.*it decides nothing until that is fixed", c.Status(unit))
	assert.Contains(t, c.ControllerStatus(), "blocked: compute/0: health-check-command: ")
	assert.Equal(t, "false", c.Run(unit, "check-health", nil)["healthy"])

	c.machine.System.SetAvailableMemory(5000)
	c.Until("the other check drains the node", c.drained)
	c.machine.System.SetAvailableMemory(15500)
	c.UntilIdle(node)

	c.machine.Check = clustertest.Fails
	c.configure(withSiteCheck)
	c.Until("the node is drained", c.drained)
	c.configure(values{"health-check-command": "nosuch"})
	c.Advance(10 * time.Minute)
	assert.True(t, c.drained())
}

func TestChecksLeaveAnOperatorsDrainAlone(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	c.Scontrol("update", "nodename="+node, "state=drain", "reason=new cable")
	c.machine.Check = clustertest.Fails
	c.untilStatus(unit, "unhealthy: health-check-command failed: site-check: scratch is not mounted")
	c.machine.Check = clustertest.Passes
	c.untilStatus(unit, "active: node compute-0 is out of service: new cable")
}

func TestDrainThatSlurmMissedIsSentAgain(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	// This keeps the controller's charm from doing it first.
	c.Model.RemoveRelation(clustertest.ControllerApp, "compute")
	c.Model.FailGoalState("unit not found")
	restore := c.silenceSlurm()
	c.machine.Check = clustertest.Fails
	c.Run(unit, "check-health", nil)
	restore()
	requests := c.recordRequests()
	c.Run(unit, "check-health", nil)
	assert.True(t, slices.ContainsFunc(*requests, func(r string) bool { return strings.Contains(r, "state=drain reason=muster: health") }), *requests)
}

func TestRebootedNodeWaitsForItsChecks(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]clustertest.CheckResult{"failing": clustertest.Fails, "hanging": clustertest.Hangs} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, withSiteCheck)
			c.machine.Check = fault
			c.machine.Reboot()
			c.Advance(20 * time.Minute)
			assert.False(t, c.machine.System.Running("slurmd"))
			assert.Contains(t, c.Status(unit), "health-check-command")

			c.machine.Check = clustertest.Passes
			c.UntilIdle(node)
			c.untilStatus(unit, "is ready")
		})
	}
}

func TestNewNodeWaitsForItsChecks(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	sick := c.AddMachine()
	sick.Check = clustertest.Fails
	c.Model.AddUnitOn("compute", sick.Juju)
	c.Advance(20 * time.Minute)
	assert.Contains(t, c.Node("compute-1").Reason, "muster: new")
	assert.False(t, sick.System.Running("slurmd"))
	sick.Check = clustertest.Passes
	c.UntilIdle("compute-1")
}

func TestUnreadableCommandKeepsANewNodeOut(t *testing.T) {
	c := newCluster(t, values{"health-check-command": clustertest.SiteCheck})
	c.configure(values{"health-check-command": "nhc 'unclosed"})
	assert.Equal(t, "passed: health-check-command passed", c.Run(unit, "check-health", nil)["command"], "the last good one runs on")

	fresh := c.Model.AddUnit("compute").Name()
	c.Advance(20 * time.Minute)
	assert.Contains(t, c.Status(fresh), "blocked: health-check-command: unterminated single-quoted string")
	assert.False(t, c.Machine(fresh).System.Running("slurmd"))
}

func TestReasonFollowsTheFault(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	c.machine.System.SetAvailableMemory(5000)
	c.Until("the node is drained", c.drained)
	c.machine.System.SetAvailableMemory(15500)
	c.machine.Check = clustertest.Fails
	c.Advance(5 * time.Minute)
	assert.Equal(t, "muster: health: health-check-command failed: site-check: scratch is not mounted", c.Node(node).Reason)
}

func TestCheckThatCannotBeKilledIsNotStartedAgain(t *testing.T) {
	c := newCluster(t, withSiteCheck)
	runs := 0
	mounted := false
	var end func()
	c.machine.Juju.Install(clustertest.SiteCheck, host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		runs++
		if mounted {
			return host.Output{}, nil
		}
		end = c.machine.System.StartProcess(machinetest.Process{PID: 71, Parent: 1, Group: 70, Name: "stat"})
		return host.Output{Group: 70}, context.DeadlineExceeded
	}))
	c.Advance(20 * time.Minute)
	assert.Equal(t, 1, runs)
	assert.True(t, c.drained())
	assert.Contains(t, c.Status(unit), "and cannot be killed")

	mounted = true
	end()
	c.UntilIdle(node)
}
