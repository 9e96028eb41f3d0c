package state_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

func TestReserveHoldsSpaceBackAndIsNoPartOfTheState(t *testing.T) {
	dir := t.TempDir()
	control := state.Control{Unit: "a/0", Term: 1}
	require.NoError(t, os.Mkdir(dir+"/muster-failover", 0o700))
	require.NoError(t, os.WriteFile(dir+"/muster-failover/control.json", []byte(`{"version": 1, "data": {"unit": "a/0", "term": 1}}`), 0o600))
	for _, name := range []string{"job_state", "job_state.old", "node_state"} {
		require.NoError(t, os.WriteFile(dir+"/"+name, make([]byte, 1000), 0o600))
	}
	victim := t.TempDir() + "/victim"
	require.NoError(t, os.WriteFile(victim, []byte("kept"), 0o600))
	store := state.Open(host.Local(), state.Location{Directory: dir, Control: control})
	require.NoError(t, os.Symlink(victim, store.ReservePath(state.RunReserve)))

	require.NoError(t, store.SetReserve(state.RunReserve, 4096))
	space, err := store.ReadDiskSpace()
	require.NoError(t, err)
	assert.Equal(t, map[state.Reserve]int64{state.RunReserve: 4096}, space.Reserved)
	assert.EqualValues(t, 1<<20+4000, space.Needed)
	assert.True(t, space.Known)
	size, err := store.Size()
	require.NoError(t, err)
	assert.EqualValues(t, 3000, size)
	kept, err := os.ReadFile(victim)
	require.NoError(t, err)
	assert.Equal(t, "kept", string(kept), "a link in the reserve's place is not followed")

	require.NoError(t, store.SetReserve(state.RunReserve, 0))
	assert.NoFileExists(t, store.ReservePath(state.RunReserve))
}
