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
	"github.com/muster-hpc/muster/lib/slurm"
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

func TestLastBackupWaitsForTheJobsOfANodeThatHasLeftItsMachine(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	machine.MarkDetached()
	assert.Contains(t, cluster.Try(controller, "create-backup", values{"stop": true}).Message, "still has jobs on this machine")
	assert.True(t, machine.System.Running("slurmctld"))
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("compute").State)
}

func TestLastBackupWaitsForTheJobsOfANodeOnItsMachine(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.AddUnitOn("compute", cluster.Machine(controller).Juju)
	cluster.UntilIdle("compute-1")
	job := cluster.Submit(onNode("compute-1"))
	assert.Contains(t, cluster.Try(controller, "create-backup", values{"stop": true}).Message, "still has jobs on this machine")
	cluster.Finish(job)
	cluster.UntilIdle("compute-1")
	cluster.Run(controller, "create-backup", values{"stop": true})
}
