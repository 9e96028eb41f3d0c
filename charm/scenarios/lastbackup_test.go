package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
)

func TestLeavingControllerAsksAgainForALastBackupThatIsNotThere(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit()
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(time.Minute)
	machine := cluster.Machine(controller).Juju
	lastBackup := func() (path string) {
		machine.Go(func(ctx context.Context, h host.Host) {
			archive, err := slurmctld.LastBackup(ctx, h)
			assert.NoError(t, err)
			path = archive.Path
		})
		cluster.Advance(3 * time.Minute)
		return path
	}

	require.NoError(t, machine.FS().Remove(lastBackup()))
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status(controller), "its last backup was cut short")
	lastBackup()
	assert.Contains(t, cluster.Status(controller), "copy its backup away first")
}

func TestRestoreSendsTheRecordsOfTheBackupIfItHasNoneItself(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	accounting := cluster.DeployAccounting()
	cluster.Until("accounting works", accounting.Works)
	accounting.DatabaseDown = true
	accounting.Record("unsent")
	archive := backUp(cluster, nil)
	// The record is now in the backup, and in the memory that this crash loses.
	accounting.Send()
	cluster.Machine(controller).System.Crash("slurmctld")
	cluster.Advance(time.Minute)
	accounting.Send()

	forceRestore(cluster, controller, archive)
	accounting.DatabaseDown = false
	cluster.Advance(5 * time.Minute)
	accounting.Send()
	assert.True(t, accounting.Sent["unsent"])
}
