package scenarios

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// nextJobID submits a job as soon as Slurm takes one.
func nextJobID(t *testing.T, cluster *clustertest.Cluster) (number int) {
	t.Helper()
	cluster.Until("Slurm takes a job", func() bool {
		id, err := cluster.TrySubmit("--hold")
		number, _ = strconv.Atoi(id)
		return err == nil
	})
	require.NotZero(t, number)
	return number
}

// unsavedJobID submits two jobs at once. slurmctld puts the save of the second off.
func unsavedJobID(t *testing.T, cluster *clustertest.Cluster) int {
	t.Helper()
	nextJobID(t, cluster)
	return nextJobID(t, cluster)
}

func TestPowerCutsReuseNoJobID(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Tolerate(slurmtest.KilledUnsaved)
	for range 3 {
		lost := unsavedJobID(t, cluster)
		cluster.Machine(controller).Reboot()
		assert.Greater(t, nextJobID(t, cluster), lost)
	}
	assertAtRest(t, cluster)
}

func TestCleanStopsAndRefusalsSkipNoJobID(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	require.Equal(t, 1, nextJobID(t, cluster))
	cluster.Run(controller, "create-backup", nil)
	setParameters(cluster, "SchedulerType=sched/nosuch")
	cluster.Advance(5 * time.Minute)
	assert.Equal(t, 2, nextJobID(t, cluster))
}

func TestRestoreReusesNoJobID(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Tolerate(slurmtest.StateLost)
	name := cluster.Run(controller, "create-backup", nil)["path"]
	lost := unsavedJobID(t, cluster)
	cluster.Run(controller, "restore", values{"backup": name, "force": true})
	assert.Equal(t, lost+1, nextJobID(t, cluster))
}

func TestTakeoversReuseNoJobID(t *testing.T) {
	cluster, _ := newPair(t)
	cluster.Tolerate(slurmtest.KilledUnsaved)
	for _, pair := range [][2]string{{controller, standby}, {standby, controller}} {
		lost := unsavedJobID(t, cluster)
		cluster.Machine(pair[0]).PowerOff()
		assert.Greater(t, nextJobID(t, cluster), lost)
		cluster.Advance(time.Minute)
		cluster.Machine(pair[0]).Juju.PowerOn()
		untilReady(cluster, pair[1], pair[0])
	}
}

func TestPromotionWithoutStateKeepsJobIDsAndDrains(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newCluster(t, juju, withNodes("compute", 2))
		cluster.Tolerate(slurmtest.StateLost)
		cluster.Model.AddUnit(controllerApp)
		drainByHand(cluster, "compute-0", "bad fan")
		cluster.Advance(2 * time.Minute)
		lost := unsavedJobID(t, cluster)
		cluster.Machine(controller).ForceRemove()
		cluster.Advance(2 * time.Minute)
		cluster.Run(standby, "promote", values{"without-state": true})
		cluster.Advance(time.Minute)
		cluster.UntilIdle("compute-1")
		assert.Greater(t, nextJobID(t, cluster), lost)
		assert.Contains(t, cluster.Node("compute-0").StateText, "DRAIN")
		assert.Equal(t, "bad fan", cluster.Node("compute-0").Reason)
	})
}
