package state_test

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

func TestLedgerThatChangedSinceItWasReadIsNotReplaced(t *testing.T) {
	store := state.Open(host.Host{FS: afero.NewMemMapFs()}, state.Location{})
	require.NoError(t, store.WriteLedger(nil, []byte("first")))
	require.NoError(t, store.WriteLedger([]byte("first"), []byte("second")))
	assert.ErrorContains(t, store.WriteLedger([]byte("first"), []byte("stale")), "the ledger changed")
	text, err := store.ReadLedger()
	require.NoError(t, err)
	assert.Equal(t, "second", string(text))
}

func TestRefusalsOfTheFirstReleaseKeepTheirOptions(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	_, err := h.WriteFile(host.File{Path: "/var/lib/slurm/slurmctld/muster-settings.json", Data: []byte(`{"version": 1, "data": {"refused": {
		"gpu's partition-config": "a", "the slurmdbd relation": "b", "cgroup-parameters": "c", "files 7b6b 1798": "d"}}}`)})
	require.NoError(t, err)
	record, err := state.SettingsRecord.Load(state.Open(h, state.Location{}))
	require.NoError(t, err)
	assert.Equal(t, map[state.Option]string{
		state.PartitionOption("gpu"): "a", state.AccountingOption: "b", "cgroup-parameters": "c", "files 7b6b 1798": "d",
	}, record.Refused)
}

func TestWriterThatWasPausedCannotOverwriteItsSuccessor(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	require.NoError(t, afero.WriteFile(h.FS, "/shared/muster-failover/control.json", []byte(`{"version": 1, "data": {"unit": "a/0", "term": 1}}`), 0o600))
	paused := state.Open(h, state.Location{Directory: "/shared", Control: state.Control{Unit: "a/0", Term: 1}})
	require.NoError(t, paused.WriteLedger(nil, []byte("first")))
	require.NoError(t, paused.Claim(state.Control{Unit: "a/1", Term: 2}))

	for _, err := range []error{
		paused.WriteLedger([]byte("first"), []byte("stale")), state.SettingsRecord.Save(paused, state.Settings{}),
		paused.Publish(state.Published{}), paused.Claim(state.Control{Unit: "a/0", Term: 2}),
	} {
		assert.ErrorContains(t, err, "another controller has taken control")
	}
}

var fixtureHost = conffile.Host{Unit: "slurmctld/1", Hostname: "head2", SlurmVersion: "24.11.5", Address: "192.0.2.2", LoginAddress: "198.51.100.2"}

func TestLocalRecordsOfVersion1(t *testing.T) {
	machinetest.CheckStored(t, state.PlaceFile, state.Place{Directory: "/srv/state", Term: 2, Former: "/srv/old", Self: fixtureHost, StoppedForGood: true})
	machinetest.CheckStored(t, state.GateFile, state.Gate{Starts: 3, Files: "f", Key: "k", Refusal: "no"})
	machinetest.CheckStored(t, state.GuardFile, state.Guard{
		Start: 3, Held: state.Control{Unit: "slurmctld/1", Term: 2}, Safe: time.Unix(0, 0).UTC(), Rivals: true, Paused: true, Problem: "full",
	})
}

func TestSharedRecordsOfVersion1(t *testing.T) {
	shared := state.Open(host.Local(), state.Location{Directory: "testdata/v1"}).ReadShared(time.Minute)
	require.NoError(t, shared.Err)
	assert.Equal(t, state.Control{Unit: "slurmctld/1", Term: 2}, shared.Control)
	assert.Equal(t, "new", shared.Published.Files.Line("ClusterName"))
	assert.Equal(t, "old", shared.Published.Fallback.Line("ClusterName"))
	assert.Equal(t, []state.Report{{Host: fixtureHost, Time: time.Unix(0, 0).UTC(), Running: true, Key: "k", Problem: "cut off"}}, shared.Reports)
}
