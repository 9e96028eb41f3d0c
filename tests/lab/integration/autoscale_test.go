//go:build lab

package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestAutoscale(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Spares: 4})}
	s.Deploy(suite.Charm(t, "slurmd"), "compute", labtest.Config{"default-node-state": "idle"})
	s.Integrate(labtest.ControllerApp, "compute")
	var pool []string
	for _, machine := range s.Spares {
		pool = append(pool, machine.ID)
	}
	args := []string{"autoscale", "compute", "--max", "3", "--idle-for", "10s", "--interval", "3s", "--to", strings.Join(pool, ",")}
	units := func() int {
		count := len(s.Status().UnitsOf("compute"))
		require.LessOrEqual(t, count, 3)
		return count
	}
	awaitZero := func() {
		s.Eventually("no unit is left", func() error { return labtest.Expect(units() == 0, "it has %d", units()) })
		s.Eventually("Slurm shows no node", func() error {
			out, err := s.Controller.Try("sinfo", "--noheader", "--format=%P %D")
			return labtest.Expect(out == "compute* 0\n", "%q, %v", out, err)
		})
	}

	s.scene("an application that has never had a node gets one, and loses it again", func() {
		assert.Contains(t, s.Juju(slices.Concat([]string{"slurm"}, args, []string{"--dry-run"})...), "Would add 1 unit")
		assert.Zero(t, units())
		scaler := startPlugin(s, args...)
		scaler.prints("Removing compute/0")
		awaitZero()
		// An autoscaler that is killed while it holds the lease would delay the next ones for 5 minutes.
		s.Eventually("it has released its last lease", func() error {
			plan, err := report.Decode(s.Run(ctl, "plan", labtest.Params{"demand": "compute"}).Results["json"])
			return labtest.Expect(err == nil && plan.Demand != nil && len(plan.Demand.Memory.Machines) == 0, "it has %+v, %v", plan.Demand, err)
		})
		scaler.kill()
	})

	s.scene("from zero, a burst grows it under two autoscalers, runs once, and it returns to zero", func() {
		held := s.Submit("--hold")
		assert.Contains(t, s.Juju(slices.Concat([]string{"slurm"}, args, []string{"--once"})...), "Nothing to change")
		jobs := []*labtest.Job{s.Submit("--nodes=2", "--exclusive")}
		for range 4 {
			jobs = append(jobs, s.Submit("--exclusive"))
		}
		_, err := s.TrySubmit("--cpus-per-task=999")
		require.Error(t, err)
		one := startPlugin(s, args...)
		other := startPlugin(s, args...)
		// If the nodes come one by one, the small jobs overtake the first.
		s.Eventually("the first jobs run", func() error {
			started := slices.ContainsFunc(jobs, func(job *labtest.Job) bool { return len(job.Starts()) > 0 })
			return labtest.Expect(units() == 3 && started, "%s", one.output())
		})
		assert.Equal(t, 1, strings.Count(one.output()+other.output(), "Adding 3 units: "))
		for _, job := range jobs {
			job.Release()
		}
		for _, job := range jobs {
			job.FinishUndisturbed()
		}
		awaitZero()
		assert.Equal(t, "PENDING", held.Record().State)

		s.Juju("slurm", "autoscale", "compute", "--off")
		assert.Contains(t, one.ends(1)+other.ends(1), "turned off with --off")
		s.settle()
		assert.NotContains(t, s.Controller.ReadFile("/etc/slurm/slurm.conf"), "FUTURE")
		s.WaitActive(ctl)
	})
}

// The lab's cloud cannot make a machine, so each one that the autoscaler asks for fails to start.
func TestAutoscaleLeavesNoMachineBehind(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{})}
	s.Deploy(suite.Charm(t, "slurmd"), "compute", nil)
	s.Integrate(labtest.ControllerApp, "compute")
	args := []string{"autoscale", "compute", "--max", "1", "--start-timeout", "15s", "--interval", "3s"}
	assert.Contains(t, startPlugin(s, args...).ends(1), "cannot scale compute: each new node would wait for the node-configured action")

	s.Juju("config", "compute", "default-node-state=idle")
	scaler := startPlugin(s, args...)
	scaler.prints("Removing compute/0")
	s.Eventually("only the controller's machine is left", func() error {
		var listed struct{ Machines map[string]struct{} }
		text := s.Juju("machines", "--format=json")
		require.NoError(t, json.Unmarshal([]byte(text), &listed))
		return labtest.Expect(len(listed.Machines) == 1, "%s\n%s", text, scaler.output())
	})
	scaler.kill()
	assert.NotContains(t, scaler.output(), "Doing nothing: cannot remove machine")
}
