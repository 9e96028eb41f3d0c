package backups

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestStoredRecordsOfARestore(t *testing.T) {
	made := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	machinetest.CheckStored(t, followUpRecord.File(state.Store{}), FollowUp{
		Closed: true, Backup: made, NextJobID: 12, NothingRan: true, Term: 2,
		Unchanged: []string{"1", "7_[3-9]"}, Over: []string{"2"}, AdminHolds: []string{"3"},
		Drains: map[string]string{"compute-1": "fan"}, Ledger: []byte(`{"version":1}`),
		Lost: map[string][]string{"alice": {"11"}}, Held: map[string][]string{"alice": {"2"}}, Reservations: []string{"course"},
	})
	machinetest.CheckStored(t, closedQueueFile, ClosedQueue{
		Partitions: map[string]slurm.PartitionState{"compute": slurm.PartitionUp}, LogFile: "/var/log/slurm/slurmctld.log", LogSize: 4096,
	})
	machinetest.CheckStored(t, state.LastBackupFile, backup.Manifest{
		Daemon: "slurmctld", Controller: backup.Controller{Unit: "slurmctld/0", Stopped: made, Jobs: map[string]slurm.JobState{"1": slurm.Running}},
	})
}

func TestNoStartOnAStateThatAnotherUnitHasHalfUnpacked(t *testing.T) {
	h := host.Local()
	h.FS = afero.NewMemMapFs()
	store := state.Open(h, state.Location{Directory: "/srv/state"})
	require.NoError(t, store.UnpackingMark().Save(h, true))
	require.ErrorContains(t, CheckStart(h, state.Place{Directory: "/srv/state"}), "or delete "+store.UnpackingMark().Path)

	require.NoError(t, h.FS.Remove(store.UnpackingMark().Path))
	require.NoError(t, CheckStart(h, state.Place{Directory: "/srv/state"}))
}
