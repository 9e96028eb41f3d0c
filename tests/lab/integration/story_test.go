//go:build lab

package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const ctl = labtest.ControllerUnit

// story is a cluster that a test's scenes use one after another, since making a cluster takes a minute.
type story struct {
	*labtest.Cluster
	t *testing.T
}

func (s story) scene(name string, play func()) {
	s.t.Helper()
	s.t.Log("--- " + name)
	play()
}

func (s story) plan() report.Plan {
	s.t.Helper()
	plan, err := report.Decode(s.Run(ctl, "plan", nil).Results["json"])
	require.NoError(s.t, err)
	return plan
}

// pass runs a full pass on the controller now.
func (s story) pass() {
	s.t.Helper()
	s.Dispatch(ctl, "update-status")
}

// settle waits until the controller has nothing left to do.
func (s story) settle() {
	s.t.Helper()
	s.Eventually("the plan is empty", func() error {
		plan := s.plan()
		return labtest.Expect(plan.SlurmError == "" && len(plan.Steps)+len(plan.Changes) == 0, "it is\n%s", plan.Text())
	})
}

// setting returns a value of `scontrol show config`, or "" while Slurm does not answer.
func (s story) setting(key string) string {
	out, _ := s.Controller.Try("scontrol", "show", "config")
	for line := range strings.Lines(out) {
		if name, value, _ := strings.Cut(line, " = "); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (s story) waitSetting(key, part string) {
	s.t.Helper()
	s.Eventually(key+" has "+part, func() error {
		value := s.setting(key)
		return labtest.Expect(strings.Contains(value, part), "it is %q", value)
	})
}

func (s story) configureSlurm(more string) {
	s.t.Helper()
	s.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": labtest.ShortTimers + more})
}

func (s story) requireDrained(node, reason string) {
	s.t.Helper()
	seen := s.Node(node)
	assert.True(s.t, seen.Is("DRAIN"), "%+v", seen)
	require.Equal(s.t, reason, seen.Reason)
}

// advice returns the command that a unit's message quotes in the table of `juju status`, which cuts long ones.
func (s story) advice(unit string) string {
	s.t.Helper()
	table := s.Juju("status")
	match := regexp.MustCompile("(?m)^" + unit + "[* ].*`(.+)`").FindStringSubmatch(table)
	require.NotNil(s.t, match, "%s quotes no whole command in\n%s", unit, table)
	return match[1]
}

// typeCommand runs a line as an operator would, in a shell beside the juju client, and returns its output.
func (s story) typeCommand(line string) string {
	s.t.Helper()
	client, err := suite.Lab().Machine(lab.ClientMachine)
	require.NoError(s.t, err)
	out, err := client.Run(s.t.Context(), "JUJU_MODEL="+s.Name, "sh", "-c", line)
	require.NoError(s.t, err)
	return out
}

// starts identifies a start of the daemon by systemd. A reconfigure does not change it.
func starts(machine *labtest.Machine, daemon string) string {
	return machine.Run("systemctl", "show", "--property=InvocationID", daemon)
}
