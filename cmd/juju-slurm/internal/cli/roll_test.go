package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const rollByOne = "roll c --no-prompt --max-unavailable 1 --exec upgrade"

func TestRoll(t *testing.T) {
	f := newFake(t, 2)
	f.job("c-0", time.Hour)
	r := f.succeeds("roll c --max-unavailable 1 --reboot --no-prompt")
	assert.Equal(t, `Reboot c-[0-1] in model hpc, with at most 1 of 2 nodes out of service.
Each node first waits for its jobs: at present job 41 until 13:00.
12:00:00 Draining c-1
12:00:00 Waiting for c-1 to drain
12:00:04 Waiting for the list of sessions on c-1
12:00:06 Rebooting c-1
12:00:06 Waiting for c-1 to reboot
12:03:54 Waiting for the checks of c-1
12:03:56 Checks passed on c-1
12:03:56 Waiting for c-1 to return
12:04:00 c-1 is back in service
12:04:00 Draining c-0
12:04:00 Waiting for c-0 to drain
12:04:02 Waiting for job 41 until 13:00 on c-0
13:00:20 Waiting for the list of sessions on c-0
13:00:22 Rebooting c-0
13:00:22 Waiting for c-0 to reboot
13:04:09 Waiting for the checks of c-0
13:04:11 Checks passed on c-0
13:04:11 Waiting for c-0 to return
13:04:16 c-0 is back in service
13:04:16 Rolled 2 nodes
`, r.stdout+r.stderr)
	assert.Equal(t, []int{1, 1}, f.worked())
	assert.Empty(t, f.drained()+f.tagged())

	f.succeeds("roll c --max-unavailable 1 --reboot --no-prompt")
	assert.Equal(t, []int{2, 2}, f.worked(), "a finished roll is not continued")
}

func TestRollUsesItsBudgetAndNoMore(t *testing.T) {
	for budget, want := range map[string]int{"1": 1, "3": 3, "25%": 2, "1%": 1, "100%": 10, "99": 10} {
		t.Run(budget, func(t *testing.T) {
			f := newFake(t, 10)
			f.job("c-[2-5]", time.Hour)
			f.succeeds("roll c --exec true --no-prompt --max-unavailable", budget)
			assert.Equal(t, want, f.mostOut)
			assert.Equal(t, "c-[0-9]", f.where(func(n *node) bool { return n.worked == 1 }))
		})
	}
}

func TestNodesThatAreOutCountAndStayOut(t *testing.T) {
	f := newFake(t, 6)
	f.nodes[3].operator = "bad fan"
	f.nodes[4].maintenance = true
	f.nodes[4].tag = "new disk"
	f.refuses(1, "roll c --reboot --max-unavailable 2", "cannot roll c: 2 nodes (c-[3-4]) already out of service, and --max-unavailable allows 2")

	r := f.succeeds("roll c --reboot --max-unavailable 3 --no-prompt")
	assert.Equal(t, 3, f.mostOut)
	assert.Equal(t, []int{1, 1, 1, 1, 0, 1}, f.worked())
	assert.Equal(t, "c-4", f.drained())
	assert.Contains(t, r.stdout, "This skips c-4")
	assert.Contains(t, r.stderr, "c-3 is done, and stays out of service (bad fan)")
}

func TestRollWaitsWhileOthersUseTheBudget(t *testing.T) {
	f := newFake(t, 3)
	f.in(10*time.Second, func() { f.nodes[0].operator = "bad fan" })
	f.in(time.Hour, func() { f.nodes[0].operator = "" })
	assert.Contains(t, f.succeeds(rollByOne).stderr, "Waiting for room within --max-unavailable, which c-0 took")
	assert.Equal(t, 1, f.mostOut)
}

func TestFirstFailureStopsTheRoll(t *testing.T) {
	f := newFake(t, 4)
	f.job("c-[1-3]", time.Hour)
	f.nodes[0].commandFails = true
	r := f.run("roll c --no-prompt --max-unavailable 2 --exec", "apt-get install 'it'")
	assert.Equal(t, 1, r.code)
	assert.Regexp(t, "ERROR the roll has stopped at c-0: exit status 100 \\(E: no such package\\); see `juju show-task \\d+`\n", r.stderr)
	assert.True(t, strings.HasSuffix(r.stderr, `
  c-0      failed, and stays drained
  c-[1-3]  not begun
To continue: juju slurm roll c --max-unavailable 2 --exec 'apt-get install '\''it'\'
To give up:  juju slurm roll --abort c
`), r.stderr)
	assert.Equal(t, "c-0", f.drained(), "the node that was only draining is given back")

	f.nodes[0].commandFails = false
	assert.Contains(t, f.succeeds("roll c --no-prompt --max-unavailable 2 --exec", "apt-get install 'it'").stdout, "This continues")
	assert.Equal(t, []int{1, 1, 1, 1}, f.worked())
}

func TestWorkUnderWayIsSeenThroughAfterAFailure(t *testing.T) {
	f := newFake(t, 3)
	f.nodes[0].commandFails = true
	assert.Equal(t, 1, f.run("roll c --no-prompt --max-unavailable 2 --reboot").code)
	assert.Equal(t, []int{0, 1, 0}, f.worked())
	assert.Equal(t, "c-0", f.drained())
}

func TestFailingChecksHoldTheRollAndThenStopIt(t *testing.T) {
	f := newFake(t, 3)
	f.job("c-[1-2]", 5*time.Minute)
	f.nodes[0].commandSickens = true
	r := f.run("roll c --no-prompt --max-unavailable 2 --exec upgrade")
	assert.Contains(t, r.stderr, "ERROR the roll has stopped at c-0: its checks still fail (low memory) after 30m0s")
	assert.Equal(t, []int{1, 0, 0}, f.worked())

	f.nodes[0].sick = false
	f.succeeds("roll c --no-prompt --max-unavailable 2 --exec upgrade")
	assert.Equal(t, []int{1, 1, 1}, f.worked())
}

func TestNoNodeIsDrainedWhileAnotherFailsItsChecks(t *testing.T) {
	f := newFake(t, 4)
	f.nodes[0].commandSickens = true
	assert.Equal(t, 1, f.run("roll c --no-prompt --max-unavailable 2 --exec upgrade").code)
	assert.True(t, f.nodes[2].changed.IsZero())
}

func TestTaskThatJujuLosesAroundARebootIsAskedAgain(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"command c/0", "check-health c/0 "} {
		f := build(t, 1)
		var victim *task
		f.after = func(call string) error {
			if call == lost && f.nodes[0].worked == 1 && victim == nil {
				victim = f.tasks[len(f.tasks)-1]
				victim.due = noon.Add(48 * time.Hour)
			}
			return nil
		}
		f.succeeds("roll c --no-prompt --max-unavailable 1 --reboot")
		assert.True(t, victim.cancelled)
		assert.Equal(t, []int{1}, f.worked())
	}
}

func TestSlowCommandIsQueuedOnce(t *testing.T) {
	f := newFake(t, 1)
	f.after = func(call string) error {
		if call == "command c/0" {
			f.tasks[len(f.tasks)-1].due = f.now.Add(20 * time.Minute)
		}
		return nil
	}
	f.succeeds(rollByOne)
	assert.Equal(t, 1, strings.Count(strings.Join(f.calls, "\n"), "command c/0"))
}

func TestSilentNodeIsNotReturned(t *testing.T) {
	f := newFake(t, 2)
	f.in(10*time.Second, func() { f.nodes[0].silent = true })
	assert.Contains(t, f.run(rollByOne).stderr, "ERROR the roll has stopped at c-0: slurmd does not answer after 30m0s")
	assert.Equal(t, "c-0", f.drained())
}

func TestSmallerBudgetHoldsForNodesThatAreAlreadyDrained(t *testing.T) {
	f := newFake(t, 3)
	f.job("c-[0-2]", time.Hour)
	assert.Equal(t, 3, f.run("roll c --no-prompt --max-unavailable 3 --exec upgrade --timeout 1m").code)
	f.nodes[0].commandFails = true
	assert.Equal(t, 1, f.run(rollByOne).code)
	assert.Equal(t, []int{0, 0, 0}, f.worked())
}

func TestNodeThatDoesNotComeBackStopsTheRoll(t *testing.T) {
	f := newFake(t, 2)
	f.in(2*time.Minute, func() { f.nodes[0].lost = true })
	r := f.run("roll c --no-prompt --max-unavailable 1 --reboot --node-timeout 10m")
	assert.Contains(t, r.stderr, "ERROR the roll has stopped at c-0: its agent is still lost after 10m0s")
	assert.Contains(t, r.stderr, "--reboot --node-timeout 10m0s\n")
	assert.Contains(t, f.calls, "cancel")
	assert.Equal(t, []int{1, 0}, f.worked())
}

func TestNodeThatTheControllerKeepsOutStopsTheRoll(t *testing.T) {
	f := newFake(t, 2)
	f.in(10*time.Second, func() { f.nodes[0].stuck = true })
	assert.Contains(t, f.run(rollByOne).stderr, "ERROR the roll has stopped at c-0: it has not returned to service within 30m0s (muster: health: low memory)")
	assert.Equal(t, []int{1, 0}, f.worked())
}

func TestLostAgentIsLeftForLast(t *testing.T) {
	f := newFake(t, 3)
	f.nodes[0].lost = true
	r := f.run("roll c --no-prompt --max-unavailable 2 --exec upgrade")
	assert.Contains(t, r.stderr, "ERROR cannot roll c-0: Juju has lost the agent\n")
	assert.Equal(t, []int{0, 1, 1}, f.worked())
	assert.Empty(t, f.drained())
}

func TestNodeThatLeavesIsSkipped(t *testing.T) {
	f := newFake(t, 3)
	f.in(10*time.Second, func() { f.nodes[2].dying = f.now })
	assert.Contains(t, f.succeeds(rollByOne).stderr, "Skipping c-2")
	assert.Equal(t, []int{1, 1, 0}, f.worked())
}

func TestOtherWorkReplacesAnUnfinishedRoll(t *testing.T) {
	f := newFake(t, 3)
	f.nodes[1].commandFails = true
	assert.Equal(t, 1, f.run(rollByOne).code)
	f.nodes[1].commandFails = false
	assert.Contains(t, f.succeeds(rollByOne+"-mended").stdout, "This replaces an unfinished roll")
	assert.Equal(t, []int{2, 1, 1}, f.worked())
	assert.Equal(t, 1, f.mostOut)
}

func TestAbortedRollKeepsOutWhatItHasTouched(t *testing.T) {
	f := newFake(t, 3)
	f.job("c-[1-2]", time.Hour)
	f.interruptIn(time.Minute)
	assert.Equal(t, 130, f.run("roll c --no-prompt --max-unavailable 2 --reboot").code)
	assert.Equal(t, "c-[0-1]", f.drained())

	assert.Contains(t, f.succeeds("roll c --abort").stdout, "juju run -m hpc ctl/0 set-maintenance nodes=c-0 drain=false")
	assert.Equal(t, "c-0", f.drained())
	assert.Equal(t, "c-0", f.tagged())
}

func TestRollThatIsAbortedElsewhereStops(t *testing.T) {
	f := newFake(t, 2)
	f.job("c-[0-1]", time.Hour)
	f.in(time.Minute, func() {
		f.nodes[0].maintenance = false
		f.nodes[0].tag = ""
		f.nodes[1].tag = ""
	})
	assert.Contains(t, f.run(rollByOne).stderr, "someone else has ended or replaced the roll of c-0")
	assert.Equal(t, []int{0, 0}, f.worked())
}

func TestRollOutlastsAnOutageOfSlurmAtAnyPoint(t *testing.T) {
	t.Parallel()
	for call := 8; call < 200; call++ {
		f := build(t, 3)
		f.before = atCall(call, func() error {
			f.extra.SlurmError = "timed out"
			f.in(10*time.Second, func() { f.extra.SlurmError = "" })
			return nil
		})
		f.succeeds("roll c --no-prompt --max-unavailable 2 --exec upgrade")
		assert.True(t, rolledOnce(f), "at call %d", call)
		assert.Equal(t, 2, f.mostOut, "at call %d", call)
	}
}

func TestARollWithoutAdminAccessDrainsNothing(t *testing.T) {
	f := newFake(t, 2)
	f.notAdmin = true
	f.refuses(1, rollByOne, "cannot roll c: Juju runs commands only for an admin of the model; see `juju grant`")
	assert.Empty(t, f.drained()+f.tagged())
}

func TestHintsUseTheNameThatWasTyped(t *testing.T) {
	f := newFake(t, 2)
	f.program = "dist/juju-slurm"
	f.job("c-0", time.Hour)
	for line, want := range map[string]string{
		rollByOne + " --timeout 5m": "To continue: dist/juju-slurm roll c ",
		"roll --help":               "Usage: dist/juju-slurm roll ",
		"--help":                    "Usage: dist/juju-slurm COMMAND",
		"rol":                       "see `dist/juju-slurm --help`",
	} {
		r := f.run(line)
		assert.Contains(t, r.stdout+r.stderr, want)
		assert.NotContains(t, r.stdout+r.stderr, "juju slurm")
	}
}

func TestRebootWaitsForSessionsHoweverLongTheyLast(t *testing.T) {
	f := newFake(t, 3)
	f.nodes[0].sessions = []string{"srun (pid 812)"}
	f.in(5*time.Hour, func() {
		assert.Equal(t, []int{0, 1, 1}, f.worked())
		f.nodes[0].sessions = nil
	})
	assert.Contains(t, f.succeeds("roll c --reboot --max-unavailable 2 --no-prompt").stderr, "Waiting for srun (pid 812) on c-0")
	assert.Equal(t, []int{1, 1, 1}, f.worked())
}

func TestNoRebootWhileTheSessionsAreUnknown(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", time.Hour)
	f.in(time.Minute, func() { f.nodes[0].lost = true })
	assert.Contains(t, f.run("roll c --reboot --max-unavailable 1 --no-prompt").stderr, "stopped at c-0: its unit has not listed its sessions within 30m0s")
	assert.NotContains(t, f.calls, "command c/0")
	assert.Empty(t, f.drained())
}

func TestNodesWhoseUnitsHaveGoneTakeNoneOfTheBudget(t *testing.T) {
	f := newFake(t, 4)
	for _, n := range f.nodes[:2] {
		n.dying = noon.Add(-removalTakes)
		n.silent = true
	}
	f.succeeds("roll c --exec true --max-unavailable 1 --no-prompt")
	assert.Equal(t, []int{0, 0, 1, 1}, f.worked())
	assert.False(t, f.purged(f.nodes[0]), "the roll has waited for the purge")
}
