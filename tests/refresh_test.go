//go:build lab

package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/labtest"
)

func TestRefreshFromTheRelease(t *testing.T) {
	t.Parallel()
	s := story{t: t, Cluster: suite.NewReleasedCluster(t)}
	staying, leaving := s.Submit("-w", "slurmd-0"), s.Submit("-w", "slurmd-1")
	staying.WaitRunning()
	leaving.WaitRunning()
	const reason = "spare parts"
	var queued *labtest.Job

	s.scene("the released charms drain one node, and start to remove the other", func() {
		s.Run(ctl, "drain", labtest.Params{"nodename": "slurmd/0", "reason": reason})
		s.RemoveUnits("slurmd/1")
		s.WaitUnit("slurmd/1", "maintenance", "job "+leaving.ID)
		s.WaitDrained("slurmd-1", "muster: leaving")
		queued = s.Submit()
		s.pass()
		s.settle()
	})

	daemons := map[string]string{ctl: "slurmctld", "slurmd/0": "slurmd", "slurmd/1": "slurmd", "sackd/0": "sackd"}
	invocations := func() map[string]string {
		ids := map[string]string{}
		for unit, daemon := range daemons {
			ids[unit] = starts(s.Machine(unit), daemon)
			require.Regexp(t, `=[0-9a-f]{32}`, ids[unit], "%s runs on %s", daemon, unit)
		}
		return ids
	}
	s.waitSetting("BOOT_TIME", "T")
	started, configured := invocations(), s.setting("BOOT_TIME")

	// slurmd/1 holds inside a hook, so it keeps the released charm to its end.
	for _, unit := range []string{ctl, "slurmd/0", "sackd/0"} {
		s.scene("a refresh of "+daemons[unit]+" disturbs nothing", func() {
			s.RefreshUnit(unit, suite.Charm(t, daemons[unit]))
			s.pass()
			s.settle()
			assert.Equal(t, started, invocations(), "no daemon was restarted")
			assert.Equal(t, configured, s.setting("BOOT_TIME"), "Slurm was not reconfigured")
			assert.Equal(t, "RUNNING", staying.Record().State)
			assert.Equal(t, "RUNNING", leaving.Record().State)
			assert.Equal(t, "PENDING", queued.Record().State)
			s.requireDrained("slurmd-0", reason)
			s.WaitUnit("slurmd/1", "maintenance", "job "+leaving.ID)
		})
	}

	s.scene("the removal finishes, and the operator's drain outlasts it", func() {
		leaving.FinishUndisturbed()
		s.WaitGone("slurmd/1")
		s.WaitNodesGone("slurmd-1")
		s.settle()
		s.requireDrained("slurmd-0", reason)
		assert.Empty(t, queued.Starts(), "neither node took a job")

		s.Run(ctl, "resume", labtest.Params{"nodename": "slurmd/0"})
		staying.FinishUndisturbed()
		queued.FinishUndisturbed()
	})

	delete(daemons, "slurmd/1")
	delete(started, "slurmd/1")
	assert.Equal(t, started, invocations(), "nor was a daemon restarted later")
}
