package history

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
)

// The log has a repeated line and a torn one, as kills and a full disk leave them.
func TestHistoryOfVersion1(t *testing.T) {
	then := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	store := state.Open(host.Local(), state.Location{Directory: "testdata/v1"})
	history, err := Read(store)
	require.NoError(t, err)
	assert.Equal(t, Snapshot{
		Primary: "slurmctld/0", Started: then, Layout: "l", Settings: "s", Options: map[string]string{"site-files": "d"}, Refused: []string{"no"},
		AuthKey: "a", TokenKey: "t", Nodes: "n[1-2]", Out: map[string]Outage{"n1": {Kind: report.Drain, By: membership.ByOperator, Reason: "fan"}},
		Leaving: map[string]time.Time{"n2": then}, Closing: map[string]time.Time{"p": then}, Partitions: map[string]string{"p": "DRAIN"},
		Requeued: map[uint32]Requeued{7: {Times: 2, Logged: "why"}}, Exposed: map[uint32]string{41: "n1"}, Evicted: map[uint32]time.Time{41: then},
	}, history.Snapshot)
	events, err := ReadEvents(store, history.Latest)
	require.NoError(t, err)
	assert.Equal(t, []report.Event{
		{Time: then, Kind: report.Drain, Nodes: "n[1-2]", Jobs: []string{"41"}, Cause: "operator root: fan"},
		{Time: then, Kind: report.Join, Partition: "p", Cause: "new"},
	}, events)
}

func TestLogKeepsItsNewestEventsWithinItsBound(t *testing.T) {
	store := state.Open(host.Host{FS: afero.NewMemMapFs()}, state.Location{})
	var latest Batch
	for number := range 12 {
		next := Batch{Version: 1, Number: number, Events: []report.Event{{Nodes: fmt.Sprint(number), Cause: strings.Repeat("x", 1<<20)}}}
		require.NoError(t, replace(store, Record{Latest: latest}, Record{Latest: next}))
		latest = next
	}
	assert.ErrorContains(t, replace(store, Record{}, Record{}), "another unit has written it meanwhile")
	events, err := ReadEvents(store, latest)
	require.NoError(t, err)
	var kept []string
	for _, event := range events {
		kept = append(kept, event.Nodes)
	}
	assert.Equal(t, strings.Fields("4 5 6 7 8 9 10 11"), kept)
}

func TestLogFollowsNoLinkThatSlurmHasMade(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a link to another user")
	}
	const slurmUser = 64030
	root := t.TempDir()
	h := host.Local()
	h.FS = afero.NewBasePathFs(h.FS, root)
	store := state.Open(h, state.Location{})
	require.NoError(t, h.FS.MkdirAll(store.Dir(), 0o755))
	require.NoError(t, h.FS.Chown(store.Dir(), slurmUser, slurmUser))
	require.NoError(t, os.WriteFile(root+"/secret", []byte("secret"), 0o600))
	first := Record{Latest: Batch{Number: 1, Events: []report.Event{{Cause: "text"}}}}
	require.NoError(t, replace(store, Record{}, first))
	log := root + store.Dir() + "/" + logName
	require.NoError(t, os.Symlink(root+"/secret", log))
	require.NoError(t, os.Lchown(log, slurmUser, slurmUser))

	assert.ErrorIs(t, replace(store, first, Record{}), host.ErrForeignLink)

	secret, err := os.ReadFile(root + "/secret")
	require.NoError(t, err)
	assert.Equal(t, "secret", string(secret))
}
