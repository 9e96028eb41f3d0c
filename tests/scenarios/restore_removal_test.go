package scenarios

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func wasKilled(cluster *clustertest.Cluster) bool {
	return slices.ContainsFunc(cluster.Model.History(), func(run jujutest.HookRun) bool { return errors.Is(run.Err, jujutest.ErrKilled) })
}

// removeInRestore kills a restore at one of its operations, and removes the unit before a pass can finish it.
// It reports false if the restore has fewer operations.
func removeInRestore(cluster *clustertest.Cluster, archive string, operation int) (struck bool) {
	acceptLosses(cluster)
	cluster.Model.Unit(controller).KillAt(operation)
	cluster.Try(controller, "restore", values{"backup": archive, "force": true})
	struck = wasKilled(cluster)
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(5 * time.Minute)
	return struck
}

func TestStandbyGetsTheQueueOfAPrimaryThatIsRemovedInARestore(t *testing.T) {
	struck := true
	for operation := 1; struck; operation += 3 {
		cluster, _ := newPair(t)
		queued := cluster.Submit("--hold")
		archive := backUp(cluster, nil)
		untilReady(cluster, controller, standby)
		struck = removeInRestore(cluster, archive, operation)
		require.Equal(t, jujutest.Gone, cluster.Model.Unit(controller).Life(), "killed at %d: %s", operation, cluster.Status(controller))
		if strings.Contains(cluster.Status(standby), "run the promote action") {
			cluster.Run(standby, "promote", nil)
		}
		untilStatus(cluster, standby, "active: 2 nodes")
		require.Equal(t, slurm.Pending, cluster.Job(queued).State, "killed at %d", operation)
	}
}

func TestOnlyControllerThatIsRemovedInARestoreKeepsItsBackups(t *testing.T) {
	unsettled := 0
	struck := true
	for operation := 1; struck; operation += 3 {
		cluster := newCluster(t, withNodes("compute", 1))
		cluster.Submit("--hold")
		struck = removeInRestore(cluster, backUp(cluster, nil), operation)
		require.True(t, cluster.Machine(controller).Juju.IsOn(), "killed at %d", operation)
		if strings.Contains(cluster.Status(controller), "that was being restored") {
			unsettled++
			continue
		}
		assert.NotEmpty(t, makeLastBackup(t, cluster), "killed at %d: %s", operation, cluster.Status(controller))
	}
	assert.Positive(t, unsettled)
}

func TestStoppedControllerThatIsRemovedInARestoreLeavesAWholeState(t *testing.T) {
	struck := true
	for operation := 1; struck; operation += 3 {
		cluster := newCluster(t, withNodes("compute", 1))
		shareState(cluster)
		cluster.Advance(2 * time.Minute)
		cluster.Submit("--hold")
		storage := cluster.Machine(controller).Juju.FS()
		struck = removeInRestore(cluster, backUp(cluster, values{"stop": true}), operation)
		for pattern, want := range map[string]int{"/*/job_state": 1, "/*/muster-failover/unpacking*": 0} {
			found, err := afero.Glob(storage, clustertest.SharedStorage+pattern)
			require.NoError(t, err)
			require.Len(t, found, want, "%s, killed at %d", pattern, operation)
		}
	}
}

func TestPromotionOnARestoreSurvivesAKillAtAnyOperation(t *testing.T) {
	struck := true
	for operation := 1; struck; operation += 5 {
		cluster, job := newPair(t)
		archive := backUp(cluster, nil)
		untilReady(cluster, controller, standby)
		cluster.Machine(controller).Juju.BeforeOpen(archive, func() { cluster.Model.RemoveUnit(controller) })
		forceRestore(cluster, controller, archive)
		untilStatus(cluster, standby, "run the promote action")
		cluster.Model.Unit(standby).KillAt(operation)
		cluster.Try(standby, "promote", nil)
		cluster.Advance(time.Minute)
		struck = wasKilled(cluster)
		cluster.Run(standby, "promote", nil)
		untilStatus(cluster, standby, "active: 2 nodes")
		assertUndisturbed(t, cluster, job)
	}
}

func TestStandbyIsPromotedOnARestoreWhileItsPrimaryHoldsItsMachine(t *testing.T) {
	s := shareMachineOf(t, controller)
	for _, unit := range []string{standby, controller} {
		s.Machine(unit).System.Slurm = "26.05.5"
		s.Run(unit, "upgrade-slurm", values{"step": "stop", "release": "26.05"})
	}
	takeSteps(t, s.Cluster, "install", "start", "restore")
	s.Run(standby, "upgrade-slurm", values{"step": "finish"})
	end := s.machine.System.StartProcess(srun)
	s.remove(0, controller)
	s.assertHeldFor("srun (pid 812)")

	assert.Contains(t, s.Status(standby), "run the promote action")
	s.Run(standby, "promote", nil)
	untilInControl(s.Cluster, standby)
	end()
	s.untilMachineGoes()
}
