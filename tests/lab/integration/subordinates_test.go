//go:build lab

package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const lockHolder = "/dispatch keep-machine-lock$"

// mounter is a subordinate that notes each hook in /run/hooks.
func mounter(t *testing.T) labtest.Charm {
	return shellCharm(t, "mounter", map[string]string{
		"metadata.yaml": "{name: mounter, summary: Stands in, description: Stands in., subordinate: true, " +
			"requires: {juju-info: {interface: juju-info, scope: container}}}",
		"dispatch": "#!/bin/sh\nbasename \"$JUJU_DISPATCH_PATH\" >>/run/hooks\n",
	})
}

// heldNode is a compute unit with a job and a subordinate.
type heldNode struct {
	story
	unit    string
	machine *labtest.Machine
	job     *labtest.Job
}

func (s story) startUnderSubordinate(unit string) heldNode {
	application, _, _ := strings.Cut(unit, "/")
	n := heldNode{story: s, unit: unit, machine: s.Machine(unit), job: s.Submit("--no-requeue", "-p", application, "-w", labtest.NodeOf(unit))}
	n.job.WaitRunning()
	s.Eventually(unit+" has its subordinate", func() error {
		_, err := n.machine.Try("grep", "relation-changed", "/run/hooks")
		return err
	})
	n.machine.WriteFile("/run/hooks", "", 0o644)
	return n
}

func (n heldNode) waitHolding() {
	n.WaitUnit(n.unit, "maintenance", "waiting for job "+n.job.ID)
	n.waitForProcess("juju-exec --no-context")
}

func (n heldNode) waitForProcess(pattern string) {
	n.Eventually(n.unit+" runs "+pattern, func() error {
		_, err := n.machine.Try("pgrep", "--full", pattern)
		return err
	})
}

func (n heldNode) subordinateHooks() []string {
	return strings.Fields(n.machine.ReadFile("/run/hooks"))
}

func (n heldNode) subordinateHasStopped() bool { return slices.Contains(n.subordinateHooks(), "stop") }

// finish requires that the subordinate has not stopped under the job.
func (n heldNode) finish() {
	n.t.Logf("under the job, the subordinate of %s ran %q", n.unit, n.subordinateHooks())
	assert.False(n.t, n.subordinateHasStopped(), n.unit)
	n.job.FinishUndisturbed()
}

// This checks what docs/users.md says about removals. Each subordinate has one principal, which keeps its teardown as
// short as possible.
func TestSubordinatesStopOnlyAfterTheJobs(t *testing.T) {
	slow(t)
	t.Parallel()
	applications := []labtest.Compute{{Name: "idle", Units: 1}, {Name: "busy", Units: 1}, {Name: "whole", Units: 1}, {Name: "bare", Units: 1}}
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: applications})}
	charm := mounter(t)
	for _, application := range applications {
		s.Juju("deploy", string(charm), application.Name+"-homes")
		s.Juju("integrate", application.Name+"-homes:juju-info", application.Name+":juju-info")
	}
	idle := s.startUnderSubordinate("idle/0")
	busy := s.startUnderSubordinate("busy/0")
	whole := s.startUnderSubordinate("whole/0")
	bare := s.startUnderSubordinate("bare/0")

	s.scene("units and an application are removed, with idle and with busy agents", func() {
		occupied := []func(){s.Occupy(busy.unit), s.Occupy(whole.unit)}
		s.RemoveUnits(idle.unit, busy.unit, bare.unit)
		s.RemoveApplication("whole")
		idle.waitHolding()
		for _, free := range occupied {
			free()
		}
		for _, node := range []heldNode{idle, busy, whole, bare} {
			node.waitHolding()
			t.Logf("before the hold, the subordinate of %s ran %q", node.unit, node.subordinateHooks())
		}
	})

	s.scene("a holding hook is killed", func() {
		busy.machine.Run("pkill", "-KILL", "--exact", "dispatch")
		busy.waitForProcess(lockHolder)
	})

	s.scene("restarts of the agent stop a subordinate only where nothing keeps the lock", func() {
		bare.machine.Run("sh", "-ec", `systemctl stop "$(ps -o unit= -p "$(pgrep --oldest --full '^/usr/bin/juju-exec --no-context')")"`)
		restarts := 0
		for ; !bare.subordinateHasStopped(); restarts++ {
			// At each restart the two units race for the lock, and the subordinate must win once for each of its hooks.
			require.Less(t, restarts, 30, "the subordinate has run only %q", bare.subordinateHooks())
			for _, node := range []heldNode{idle, whole, bare} {
				require.NoError(t, node.machine.Lab.RestartAgent(t.Context()))
			}
			idle.waitForProcess(lockHolder)
			whole.waitForProcess(lockHolder)
			bare.waitForProcess("unit-bare-0/charm/dispatch")
		}
		t.Logf("without the holder of the lock, it ran %q in %d restarts", bare.subordinateHooks(), restarts)
		bare.job.FinishUndisturbed()
	})

	s.scene("the units go once their jobs have ended", func() {
		for _, node := range []heldNode{idle, busy, whole} {
			node.finish()
		}
		s.WaitGone(idle.unit, busy.unit, bare.unit, "whole")
	})
}
