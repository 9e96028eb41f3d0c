//go:build lab

package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/labtest"
)

// mounter is a subordinate that notes each hook from the moment that /run/hooks exists.
func mounter(t *testing.T) labtest.Charm {
	return shellCharm(t, "mounter", map[string]string{
		"metadata.yaml": "{name: mounter, summary: Stands in, description: Stands in., subordinate: true, " +
			"requires: {juju-info: {interface: juju-info, scope: container}}}",
		"dispatch": "#!/bin/sh\n: >/run/mounted\n[ ! -e /run/hooks ] || echo \"${JUJU_DISPATCH_PATH#hooks/} $JUJU_DEPARTING_UNIT\" >>/run/hooks\n",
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
	s.Eventually(unit+" has its subordinate", func() error { _, err := n.machine.Try("test", "-e", "/run/mounted"); return err })
	n.machine.WriteFile("/run/hooks", "", 0o644)
	return n
}

func (n heldNode) waitHolding() {
	n.WaitUnit(n.unit, "maintenance", "waiting for job "+n.job.ID)
	n.waitForProcess("juju-exec --no-context")
}

func (n heldNode) waitForProcess(pattern string) {
	n.Eventually(n.unit+" runs "+pattern, func() error { _, err := n.machine.Try("pgrep", "--full", pattern); return err })
}

func (n heldNode) subordinateHasStopped() bool {
	return strings.Contains("\n"+n.machine.ReadFile("/run/hooks"), "\nstop")
}

// finish requires that the subordinate has not stopped under the job.
func (n heldNode) finish() {
	n.t.Logf("under the job, the subordinate of %s ran %q", n.unit, n.machine.ReadFile("/run/hooks"))
	assert.False(n.t, n.subordinateHasStopped(), n.unit)
	n.job.FinishUndisturbed()
}

// What docs/users.md says of removals.
func TestSubordinatesStopOnlyAfterTheJobs(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "work", Units: 3}, {Name: "whole", Units: 2}}})}
	s.Juju("deploy", string(mounter(t)))
	s.Juju("integrate", "mounter:juju-info", "work:juju-info")
	s.Juju("integrate", "mounter:juju-info", "whole:juju-info")
	nodes := map[string]heldNode{}
	for _, unit := range []string{"work/0", "work/1", "work/2", "whole/0", "whole/1"} {
		nodes[unit] = s.startUnderSubordinate(unit)
	}
	const keeper = "/dispatch keep-machine-lock$"

	s.scene("units and an application are removed, with idle and with busy agents", func() {
		busy := []func(){s.Occupy("work/1"), s.Occupy("whole/1")}
		s.RemoveUnits("work/0", "work/1", "work/2")
		s.RemoveApplication("whole")
		nodes["whole/0"].waitHolding()
		for _, free := range busy {
			free()
		}
		for _, node := range nodes {
			node.waitHolding()
		}
	})

	s.scene("an agent restarts in the hold", func() {
		for _, unit := range []string{"work/0", "whole/0"} {
			require.NoError(t, nodes[unit].machine.Lab.RestartAgent(t.Context()))
			nodes[unit].waitForProcess(keeper)
		}
	})

	s.scene("a holding hook is killed", func() {
		nodes["work/1"].machine.Run("pkill", "-KILL", "--exact", "dispatch")
		nodes["work/1"].waitForProcess(keeper)
	})

	// This also gives the other subordinates as long as this one needs.
	s.scene("without the lock's keeper, a restart lets the subordinate stop under the job", func() {
		node := nodes["work/2"]
		node.machine.Run("sh", "-ec", `systemctl stop "$(ps -o unit= -p "$(pgrep --oldest --full '^/usr/bin/juju-exec --no-context')")"`)
		require.NoError(t, node.machine.Lab.RestartAgent(t.Context()))
		node.Eventually("the hold is taken up again", func() error {
			_, err := node.machine.Try("pgrep", "--full", "unit-work-2/charm/dispatch")
			return err
		})
		t.Logf("without the keeper, the subordinate ran %q", node.machine.ReadFile("/run/hooks"))
		node.job.FinishUndisturbed()
		delete(nodes, "work/2")
	})

	s.scene("the units go once their jobs have ended", func() {
		for _, node := range nodes {
			node.finish()
		}
		s.WaitGone("work/0", "work/1", "work/2", "whole")
	})
}
