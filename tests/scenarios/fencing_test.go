package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// The simulated cluster fails each test here if two controllers are ever in control at once.

func sever(cluster *clustertest.Cluster) {
	cluster.Machine(standby).Slurm.Sever(cluster.Machine(controller).Slurm)
}

// mendPair ends every fault, and requires that the pair recovers with its job.
func mendPair(t *testing.T, cluster *clustertest.Cluster, job string) {
	t.Helper()
	cluster.Fault = nil
	for _, unit := range []string{controller, standby} {
		cluster.Machine(unit).SetStorage(clustertest.Mounted)
		cluster.Machine(unit).Slurm.Sever(nil)
	}
	cluster.Until("one controller backs up the other", func() bool {
		return standsBy(cluster, controller, standby) || standsBy(cluster, standby, controller)
	})
	assertUndisturbed(t, cluster, job)
}

// Without Juju nothing rewrites slurm.conf, so the first controller is still first when it returns.
func standbyInControl(t *testing.T) (cluster *clustertest.Cluster, job string) {
	cluster, job = newPair(t)
	cluster.Fault = failing("show config")
	cluster.Machine(controller).PowerOff()
	untilInControl(cluster, standby)
	return cluster, job
}

func TestFirstControllerDoesNotStartBesideOneThatItCannotReach(t *testing.T) {
	cluster, job := standbyInControl(t)
	sever(cluster)
	cluster.Machine(controller).Juju.PowerOn()
	cluster.Advance(3 * takeoverTimeout)
	assert.Equal(t, standby, cluster.InControl())
	assertUndisturbed(t, cluster, job)
}

func TestControllerThatCannotReportGivesWayToTheFirst(t *testing.T) {
	cluster, job := standbyInControl(t)
	cluster.Advance(10 * time.Second) // Its guard records that it is in control.
	sever(cluster)
	cluster.Machine(standby).SetStorage(clustertest.Full)
	cluster.Machine(controller).Juju.PowerOn()
	untilInControl(cluster, controller)
	mendPair(t, cluster, job)
}

func TestControllerDoesNotStartOnFullStorageBesideOneThatIsPaused(t *testing.T) {
	cluster, job := standbyInControl(t)
	cluster.Advance(10 * time.Second) // Its guard records that it is in control.
	sever(cluster)
	cluster.Machine(standby).SetStorage(clustertest.Full)
	cluster.Machine(controller).SetStorage(clustertest.Full)
	cluster.Machine(controller).Juju.PowerOn()
	cluster.Advance(3 * takeoverTimeout)
	assert.Equal(t, standby, cluster.InControl(), "it is paused, with all that it could not save")
	mendPair(t, cluster, job)
}

func TestStandbyThatCannotReportDoesNotTakeOver(t *testing.T) {
	cluster, job := newPair(t)
	cluster.Machine(controller).SetStorage(clustertest.Full)
	cluster.Machine(standby).SetStorage(clustertest.Full)
	cluster.Advance(3 * takeoverTimeout)
	require.NoError(t, cluster.Machine("compute/0").Ping(), "full storage alone stops nothing")

	sever(cluster)
	cluster.Advance(3 * takeoverTimeout)
	assert.Equal(t, controller, cluster.InControl(), "it is paused, with all that it could not save")
	mendPair(t, cluster, job)
}

func TestControllerIsStoppedAlthoughItLostTheStorageAsItStarted(t *testing.T) {
	cluster, job := newPair(t)
	first := cluster.Machine(controller)
	first.Reboot()
	require.Equal(t, controller, cluster.InControl())
	first.SetStorage(clustertest.Hanging)
	sever(cluster)
	untilInControl(cluster, standby)
	mendPair(t, cluster, job)
}
