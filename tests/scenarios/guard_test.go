package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// watchDaemon returns a function that lists what has been done to a unit's slurmctld since: signals, stops and restarts.
func watchDaemon(cluster *clustertest.Cluster, unit string) func() []string {
	var done []string
	system := cluster.Machine(unit).System
	signal := system.Signal
	system.Signal = func(name string) {
		done = append(done, name)
		signal(name)
	}
	system.Changes = nil
	return func() []string {
		others := slices.DeleteFunc(slices.Clone(system.Changes), func(change string) bool {
			return change != "restart slurmctld" && change != "stop slurmctld"
		})
		return append(others, done...)
	}
}

func newPairOnNFS(t *testing.T, honoursDirect bool) (cluster *clustertest.Cluster, job string) {
	cluster, job = newPair(t)
	cluster.DelegateFiles(honoursDirect)
	cluster.Advance(2 * time.Minute) // Both guards and both units' hooks read the storage.
	return cluster, job
}

func TestDeadStandbyHoldsNoFileOnNFS(t *testing.T) {
	cluster, job := newPairOnNFS(t, true)
	cluster.Run(standby, "plan", nil)
	done := watchDaemon(cluster, controller)
	cut := cluster.Now()
	cluster.Machine(standby).PowerOff()
	cluster.Run(controller, "drain", values{"nodename": "compute-1", "reason": "new cable"})
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-2")
	assert.Less(t, cluster.Now().Sub(cut), time.Minute, "the ledger and the files can be replaced at once")
	cluster.Advance(3 * takeoverTimeout)
	assert.Empty(t, done())
	assertUndisturbed(t, cluster, job)
}

func TestDeadPrimaryHoldsNoFileOnNFS(t *testing.T) {
	cluster, job := newPairOnNFS(t, true)
	done := watchDaemon(cluster, standby)
	cut := cluster.Now()
	cluster.Machine(controller).PowerOff()
	untilStatus(cluster, standby, "backup slurmctld/0 is not ready")
	assert.Less(t, cluster.Now().Sub(cut), takeoverTimeout+30*time.Second)
	assert.Empty(t, done())
	assertUndisturbed(t, cluster, job)
}

// NFS 4.0 has no way to refuse a delegation.
func TestPrimaryIsNotKilledForADeadStandbysDelegations(t *testing.T) {
	cluster, job := newPairOnNFS(t, false)
	done := watchDaemon(cluster, controller)
	cluster.Machine(standby).PowerOff()
	cluster.Advance(2 * takeoverTimeout)
	assert.Equal(t, []string{"STOP", "CONT"}, done())
	assert.NoError(t, cluster.Machine("compute/0").Ping())
	assertUndisturbed(t, cluster, job)
}

func TestStandbyTakesOverOnceADeadPrimarysDelegationsHaveExpired(t *testing.T) {
	cluster, job := newPairOnNFS(t, false)
	cluster.Machine(controller).PowerOff()
	cluster.Advance(3 * takeoverTimeout)
	assert.Equal(t, standby, cluster.InControl())
	assertUndisturbed(t, cluster, job)
}

func TestShortLossOfTheStorageOnlyPausesTheController(t *testing.T) {
	cluster, job := newPair(t)
	done := watchDaemon(cluster, controller)
	cluster.Machine(controller).SetStorage(clustertest.Unmounted)
	cluster.Advance(takeoverTimeout / 2)
	mendPair(t, cluster, job)
	assert.Equal(t, []string{"STOP", "CONT"}, done())
	assert.Equal(t, controller, cluster.InControl())
}

func TestControllerStaysPausedWhileItsStandbyHasNoStorageEither(t *testing.T) {
	cluster, job := newPair(t)
	done := watchDaemon(cluster, controller)
	cluster.Machine(controller).SetStorage(clustertest.Unmounted)
	cluster.Machine(standby).SetStorage(clustertest.Unmounted)
	cluster.Advance(10 * takeoverTimeout)
	cluster.Machine(standby).SetStorage(clustertest.Mounted)
	cluster.Machine(standby).System.Retry()
	mendPair(t, cluster, job)
	assert.Equal(t, []string{"STOP", "CONT"}, done())
}

func TestPausedControllerMakesWayWhenTheTakeoverIsDue(t *testing.T) {
	cluster, job := newPair(t)
	done := watchDaemon(cluster, controller)
	cluster.Machine(controller).SetStorage(clustertest.Unmounted)
	cluster.Advance(takeoverTimeout * 2 / 3)
	require.Equal(t, []string{"STOP"}, done())
	untilInControl(cluster, standby)
	assert.Equal(t, []string{"STOP", "KILL"}, done())
	mendPair(t, cluster, job)
}

func TestStorageMayReturnAtAnyMomentOfATakeover(t *testing.T) {
	for away := 30 * time.Second; away < 100*time.Second; away += 4 * time.Second {
		cluster, job := newPair(t)
		sever(cluster)
		cluster.Machine(controller).SetStorage(clustertest.Hanging)
		cluster.Advance(away)
		cluster.Machine(controller).SetStorage(clustertest.Mounted)
		cluster.Advance(takeoverTimeout)
		require.NoError(t, cluster.Machine("compute/0").Ping(), "after %s", away)
		mendPair(t, cluster, job)
	}
}

func TestPlannedTakeoverLasts(t *testing.T) {
	cluster, job := newPair(t)
	for _, pair := range [][2]string{{standby, controller}, {controller, standby}} {
		successor := pair[0]
		former := pair[1]
		done := watchDaemon(cluster, successor)
		cluster.Machine(successor).TakeOver()
		cluster.Advance(5 * time.Second)
		require.Equal(t, successor, cluster.InControl())
		untilReady(cluster, successor, former)
		assert.Empty(t, done())
	}
	assertAtRest(t, cluster)
	assertUndisturbed(t, cluster, job)
}

func TestPlannedTakeoverWithoutJujuLeavesAStandbyAgain(t *testing.T) {
	cluster, job := newPair(t)
	cluster.Fault = failing("show config")
	done := watchDaemon(cluster, standby)
	cluster.Machine(standby).TakeOver()
	cluster.Advance(takeoverTimeout)
	require.Equal(t, standby, cluster.InControl())
	untilInControl(cluster, controller)
	mendPair(t, cluster, job)
	assert.Contains(t, done(), "KILL", "the daemon that has handed control back starts afresh")
}

// The guard cannot know whether the standby was in control for a moment meanwhile.
func TestStandbyStartsAfreshOnceAfterThePrimaryHas(t *testing.T) {
	cluster, job := newPair(t)
	cluster.Advance(time.Minute)
	done := watchDaemon(cluster, standby)
	cluster.Machine(controller).System.Crash("slurmctld")
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, []string{"restart slurmctld"}, done())
	mendPair(t, cluster, job)
}

func TestGuardRestartsNothingOnStorageWithoutRoom(t *testing.T) {
	cluster, job := newPair(t)
	cluster.Advance(time.Minute)
	done := watchDaemon(cluster, standby)
	cluster.Machine(standby).SetStorage(clustertest.Full)
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-2")
	assert.Empty(t, done())
	mendPair(t, cluster, job)
	assert.Contains(t, done(), "restart slurmctld")
}
