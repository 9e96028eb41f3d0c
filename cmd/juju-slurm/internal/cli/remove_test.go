package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRemoveWaitsForJobs(t *testing.T) {
	f := newFake(t, 3)
	f.job("c-[0-1]", 2*time.Hour)
	f.stdin = "Y\r\n"
	r := f.succeeds("remove c/1 c-2")
	assert.Equal(t, `Remove c-[1-2] (c/[1-2]) from model hpc.

Job  User   State    Nodes    Ends by
41   alice  running  c-[0-1]  14:00 (in 2h00m)

This waits for 1 job, due to end by 14:00 (in 2h00m).
`, r.stdout)
	assert.Equal(t, "Continue [y/N]? \n"+`12:00:00 Draining c-[1-2]
12:00:00 Waiting for job 41 until 14:00 on c-1
12:00:04 No job is left on c-2; removing c/2
12:00:04 Waiting for job 41 until 14:00 on c-1; Juju to remove c/2
12:00:27 Juju has removed c/2
12:00:27 Waiting for job 41 until 14:00 on c-1; Slurm to forget c-2, held by job 7 (ops, completed); wait: Slurm purges the record after MinJobAge
12:05:14 Slurm has forgotten c-2
12:05:14 Waiting for job 41 until 14:00 on c-1
14:00:02 No job is left on c-1; removing c/1
14:00:02 Waiting for Juju to remove c/1
14:00:24 Juju has removed c/1
14:00:24 Waiting for Slurm to forget c-1, held by job 7 (ops, completed); wait: Slurm purges the record after MinJobAge
14:05:12 Slurm has forgotten c-1
`, r.stderr)
	assert.Equal(t, []string{"set-maintenance ctl/0 c-[1-2]", "remove c/2", "remove c/1"}, f.changes())
	assert.Less(t, len(f.tasks), 330, "a long wait must not flood Juju with actions")
}

func TestNothingChangesWithoutConsent(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", 0)
	for _, line := range []string{"remove c", "roll c --reboot --max-unavailable 1"} {
		for answer, want := range map[string]string{"n\n": "ERROR nothing was changed\n", "\n": "ERROR nothing was changed\n", "": "use --no-prompt in a script\n"} {
			f.stdin = answer
			r := f.run(line)
			assert.Equal(t, 1, r.code)
			assert.True(t, strings.HasSuffix(r.stderr, want), r.stderr)
		}
		assert.Empty(t, f.succeeds(line+" --dry-run --no-prompt").stderr)
	}
	assert.Empty(t, f.changes())
	preview := f.succeeds("remove c --dry-run").stdout
	assert.Contains(t, preview, "This leaves no node in partition c")
	assert.Contains(t, preview, "Job 41 has no time limit.")
}

func TestCountPicksWhatIsFreeSoonest(t *testing.T) {
	f := newFake(t, 7)
	f.job("c-0", time.Hour)
	f.job("c-4", 0)
	f.job("c-5", 2*time.Hour)
	f.nodes[1].operator = "bad fan"
	f.nodes[6].lost = true
	for count, want := range []string{"c-1", "c-[1,3]", "c-[1-3]", "c-[0-3]", "c-[0-3,5]", "c-[0-5]"} {
		assert.Contains(t, f.succeeds(fmt.Sprint("remove C --dry-run --count ", count+1)).stdout, "Remove "+want+" (")
	}
	f.refuses(1, "remove c --count 7", "cannot remove 7 nodes from c: it has 6 that are neither leaving nor lost")
	f.refuses(1, "remove gpu --count 1", `cannot find application "gpu": the cluster's nodes belong to c`)
}

func TestRemovalsThatAreRefused(t *testing.T) {
	f := newFake(t, 3)
	f.nodes[1].lost = true
	f.nodes[2].unit = ""
	f.refuses(1, "remove c-0 c-9", "cannot find c-9: the cluster has no such node or unit")
	f.refuses(1, "remove c-[0-1]", "cannot remove c/1: its agent is lost; start its machine, or run `juju remove-machine --force 2`")
	f.refuses(1, "remove c-2", "cannot remove c-2: no unit stands behind it")
	f.extra.SlurmError = "timed out"
	f.refuses(1, "remove c-0", "cannot ask the Slurm controller: timed out")
}

func TestInterruptedRemovalSaysWhereThingsStandAndContinues(t *testing.T) {
	f := newFake(t, 4)
	f.job("c-[0-2]", time.Hour)
	f.interruptIn(time.Minute)
	r := f.run("remove -m hpc --count 2 c --no-prompt")
	assert.Equal(t, 130, r.code)
	assert.True(t, strings.HasSuffix(r.stderr, `ERROR interrupted
  c-2  draining; running jobs go on, and no new one starts
  c-3  the unit has gone; the controller finishes by itself
To continue: juju slurm remove -m hpc c-\[2-3]
To give up:  juju slurm remove -m hpc --abort c-2
`), r.stderr)

	r = f.run("remove --count 2 c --no-prompt --timeout 10m")
	assert.Equal(t, 3, r.code)
	assert.Contains(t, r.stdout, "This continues an unfinished removal")
	assert.Contains(t, r.stderr, "ERROR timed out\n")

	assert.Contains(t, f.succeeds("remove c-[2-3] --no-prompt").stdout, "The cluster has no c-3, or no longer.")
	assert.Equal(t, "c-[2-3]", f.removed())
}

func TestAbortLiftsOnlyItsOwnDrains(t *testing.T) {
	f := newFake(t, 5)
	f.job("c-[0-2]", 0)
	f.nodes[1].operator = "bad fan"
	f.nodes[2].maintenance = true
	f.nodes[2].tag = "new disk"
	f.nodes[4].maintenance = true
	f.nodes[4].tag = "removed its disk"
	assert.Equal(t, 3, f.run("remove c-[0-3] --no-prompt --timeout 1m").code)
	f.succeeds("remove --abort --dry-run")
	assert.Equal(t, "c-[0-4]", f.drained())

	assert.Equal(t, `It is too late for c-3: Juju cannot take back the removal of a unit.
Released c-[0-2].
An earlier drain keeps c-[1-2] out of service.
`, f.succeeds("remove --abort").stdout)
	assert.Equal(t, "c-[2-4]", f.drained())
	assert.Equal(t, "new disk", f.nodes[2].tag)
	assert.Equal(t, "There is no drain to lift.\n", f.succeeds("remove --abort c-0").stdout)
}

func TestRemovalThatIsAbortedElsewhereStops(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", time.Hour)
	f.in(time.Minute, func() {
		f.nodes[0].maintenance = false
		f.nodes[0].tag = ""
	})
	r := f.run("remove c-0 --no-prompt")
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stderr, "the removal of c-0 was called off")
	assert.Empty(t, f.removed()+f.drained())
}

func TestSilenceOfSlurmPermitsNoRemoval(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", time.Hour)
	f.in(time.Minute, func() { f.extra.SlurmError = "timed out" })
	f.in(2*time.Hour, func() { f.extra.SlurmError = "" })
	assert.Contains(t, f.succeeds("remove c-0 --no-prompt").stderr, "Trying again: cannot ask the Slurm controller: timed out")
	assert.GreaterOrEqual(t, f.nodes[0].dying.Sub(noon), 2*time.Hour)
}

func TestAgentThatIsLostDuringTheWaitIsWaitedFor(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", time.Hour)
	f.in(time.Minute, func() { f.nodes[0].lost = true })
	f.in(2*time.Hour, func() { f.nodes[0].lost = false })
	assert.Contains(t, f.succeeds("remove c-0 --no-prompt").stderr, "Waiting for the lost agent of c/0; start its machine, or run `juju remove-machine --force 1`")
	assert.GreaterOrEqual(t, f.nodes[0].dying.Sub(noon), 2*time.Hour)
}

func TestDyingUnitIsCalledLostOnlyAfterAWhile(t *testing.T) {
	t.Parallel()
	for silence, told := range map[time.Duration]bool{30 * time.Second: false, time.Hour: true} {
		f := build(t, 1)
		f.in(10*time.Second, func() { f.nodes[0].lost = true })
		f.in(silence, func() { f.nodes[0].lost = false })
		assert.Equal(t, told, strings.Contains(f.succeeds("remove c-0 --no-prompt").stderr, "--force"))
	}
}

func TestRemovalForAScript(t *testing.T) {
	f := newFake(t, 2)
	f.job("c-0", time.Hour)
	r := f.run("remove c --no-prompt --timeout 10m --format=json")
	assert.Equal(t, 3, r.code)
	assert.JSONEq(t, `{"version": 1,
		"nodes": [{"name": "c-0", "unit": "c/0", "stage": "draining"}, {"name": "c-1", "unit": "c/1", "stage": "removed"}],
		"jobs": [{"id": "41", "user": "alice", "state": "RUNNING", "nodes": "c-0", "end": "2030-03-04T13:00:00Z"}],
		"continue": "juju slurm remove c-0", "abort": "juju slurm remove --abort c-0"}`, r.stdout)
}

// TestAnyCallMayBeTheLast breaks off each operation at one call after another, before and after its effect.
func TestAnyCallMayBeTheLast(t *testing.T) {
	for line, finished := range map[string]func(*fake) bool{
		"remove c-[0-1] --no-prompt":                         func(f *fake) bool { return f.removed() == "c-[0-1]" },
		"roll c --max-unavailable 2 --exec true --no-prompt": rolledOnce,
		"roll c --max-unavailable 2 --reboot --no-prompt":    rolledOnce,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			start := func() *fake {
				f := build(t, 3)
				f.job("c-1", time.Minute)
				return f
			}
			whole := start()
			whole.succeeds(line)
			for call := 1; call < len(whole.calls); call++ {
				// Of the many calls that only look, a sample will do.
				if call%7 != 0 && !slices.ContainsFunc(whole.calls[call-1:call+1], changingCall.MatchString) {
					continue
				}
				for _, afterEffect := range []bool{false, true} {
					at := func(f *fake, act func() error) {
						f.before = atCall(call, act)
						if afterEffect {
							f.after = f.before
							f.before = nil
						}
					}
					dropped := start()
					at(dropped, func() error { return errDropped })
					dropped.succeeds(line)
					require.True(t, finished(dropped), "dropped at call %d", call)

					interrupted := start()
					at(interrupted, func() error { interrupted.interrupt(); return errDropped })
					r := interrupted.run(line)
					require.Equal(t, 130, r.code, r.stderr)
					if len(interrupted.changes()) > 0 && !finished(interrupted) {
						require.Contains(t, r.stderr, "To continue: ", "interrupted at call %d", call)
					}
					// An action that was queued runs even so.
					_, _ = interrupted.Applications(t.Context())
					if !finished(interrupted) {
						interrupted.succeeds(line)
					}
					require.True(t, finished(interrupted), "interrupted at call %d: %v", call, interrupted.worked())
					require.LessOrEqual(t, max(dropped.mostOut, interrupted.mostOut), 2)
				}
			}
		})
	}
}

func rolledOnce(f *fake) bool {
	return slices.Equal(f.worked(), []int{1, 1, 1}) && f.tagged()+f.drained() == ""
}
