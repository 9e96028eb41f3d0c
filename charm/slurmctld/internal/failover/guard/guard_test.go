package guard

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// A stop takes seconds, so the guard can look between the start of the stop and systemd's call of AfterStop.
func TestLookDuringAStopDoesNotHideThatTheRunGaveOutJobIDs(t *testing.T) {
	simulated := jujutest.New(t, jujutest.Options{})
	h := host.Host{FS: simulated.AddMachine().FS(), Clock: simulated.Clock()}
	h.Runner = host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		return host.Output{Stdout: []byte("ActiveState=deactivating\nSubState=stop-sigterm\nMainPID=41\n")}, nil
	})
	self := conffile.Host{Unit: "slurmctld/1", Hostname: "head2", Address: "192.0.2.2"}
	require.NoError(t, state.PlaceFile.Save(h, state.Place{Directory: "/srv/state", Self: self}))
	// The run began as a standby, and then took over.
	const jobIDsPath = paths.RecordDir + "/job-ids.json"
	_, err := h.WriteFile(host.File{Path: jobIDsPath, Data: []byte(`{"version": 1, "data": {"reserved": 11000, "unsaved": true}}`)})
	require.NoError(t, err)
	require.NoError(t, state.GateFile.Save(h, state.Gate{Starts: 1}))
	require.NoError(t, state.GuardFile.Save(h, state.Guard{Start: 1, Held: state.Control{Unit: self.Unit, Term: 2}}))
	watcher := Guard{Machine: Machine{Host: h}, Log: slog.New(slog.DiscardHandler)}

	require.NoError(t, watcher.Look(t.Context()))
	require.NoError(t, watcher.Look(t.Context()))
	require.NoError(t, state.AfterStop(h, state.Terminated))

	record, err := h.ReadFile(jobIDsPath)
	require.NoError(t, err)
	assert.Contains(t, string(record), `"unsaved": true`, "the next start must skip ids")

	require.NoError(t, state.GateFile.Save(h, state.Gate{Starts: 2}))
	require.NoError(t, watcher.Look(t.Context()))
	next, err := state.GuardFile.Load(h)
	require.NoError(t, err)
	assert.False(t, next.HasBeenInControl(), "the next run begins afresh")
}
