package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// These keys are optional, so the version stays 1. A guard of an earlier release runs beside a new one during
// a refresh, and would take a newer version for a fault of the storage.
func TestRecordsOfVersion1WithTheTimesOfARun(t *testing.T) {
	const dir = "testdata/v1-runs"
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

	shared := state.Open(host.Local(), state.Location{Directory: dir}).ReadShared(time.Minute)
	require.NoError(t, shared.Err)
	assert.Equal(t, []state.Report{{Host: fixtureHost, Time: at(9), Running: true, Key: "k", Started: at(2), InControl: true}}, shared.Reports)

	gateFile := state.GateFile
	gateFile.Path = dir + "/gate.json"
	gate, err := gateFile.Load(host.Local())
	require.NoError(t, err)
	assert.Equal(t, state.Gate{Starts: 3, Files: "f", Key: "k", Started: at(2), Follows: at(1)}, gate)

	guardFile := state.GuardFile
	guardFile.Path = dir + "/guard.json"
	guard, err := guardFile.Load(host.Local())
	require.NoError(t, err)
	assert.Equal(t, state.Guard{Start: 3, Answered: at(8), Reported: at(9)}, guard)
}
