package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
)

// makeLastBackup is the command that the status of a leaving controller names.
func makeLastBackup(t *testing.T, cluster *clustertest.Cluster) (path string) {
	cluster.Machine(controller).Juju.Go(func(ctx context.Context, h host.Host) {
		archive, err := slurmctld.LastBackup(ctx, h)
		assert.NoError(t, err)
		path = archive.Path
	})
	cluster.Advance(3 * time.Minute)
	return path
}

func TestLeavingControllerAsksAgainForALastBackupThatIsNotThere(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit()
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(time.Minute)
	machine := cluster.Machine(controller).Juju

	require.NoError(t, machine.FS().Remove(makeLastBackup(t, cluster)))
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status(controller), "its last backup was cut short")
	makeLastBackup(t, cluster)
	assert.Contains(t, cluster.Status(controller), "copy its backup away first")
}
