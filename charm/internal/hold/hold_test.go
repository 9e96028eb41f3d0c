package hold

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

func TestDrainTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": NoTimeout, " None\r\n": NoTimeout, "UNLIMITED": NoTimeout, "0": 0, "90m": 90 * time.Minute, "\ufeff 24H\r\n": 24 * time.Hour,
		"7d": 168 * time.Hour, "1d 12h": 36 * time.Hour, "1.5h": 90 * time.Minute, "3650d": 87600 * time.Hour,
	} {
		got, err := ParseTimeout(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"30", "-1h", "1d-1h", "d", "1.5d", "soon", "1:00:00", "3651d", "65535d", "99999999999d", "2562047h"} {
		_, err := ParseTimeout(text)
		assert.ErrorContains(t, err, "drain-timeout: ", text)
	}
}

func TestStoredFormats(t *testing.T) {
	deadline := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	machinetest.CheckStored(t, holdersFile, map[string]holder{"slurmctld/0": {CharmDir: "/var/lib/juju/agents/unit-slurmctld-0/charm", Daemon: "slurmctld"}})
	machinetest.CheckStored(t, DetachedFile, Awaited{Name: "jobs 4, 5", Brief: "2 jobs", Limit: deadline, Unlimited: true})
	machinetest.CheckStored(t, machineFile, Record{Instance: "Q2W"})
	machinetest.CheckStored(t, lockFile, Record{Instance: "Q2W", Deadline: deadline})
	machinetest.CheckStored(t, controllersLeaveFile, true)
	machinetest.CheckStored(t, noSuccessorFile, "/var/lib/juju/agents/unit-slurmctld-0/charm")
	machinetest.CheckStored(t, standInFile, true)
	machinetest.CheckStored(t, overFile("login/0"), true)
}

func TestEachShapeOfTheRecordOpens(t *testing.T) {
	fixtures := host.Host{FS: afero.NewReadOnlyFs(afero.NewOsFs())}
	for name, want := range map[string]Record{
		"v1/hold.json":                  {Instance: "Q2W", Deadline: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Detached: true},
		"v1/hold-without-deadline.json": {Instance: "Q2W"},
		"v2/hold.json":                  {Instance: "Q2W", Detached: true},
	} {
		file := File
		file.Path = "testdata/" + name
		got, err := file.Load(fixtures)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

// The first release would requeue the jobs at once.
func TestReaderOfVersionOneRefusesARecordWithoutADeadline(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	require.NoError(t, File.Save(h, Record{Instance: "Q2W"}))
	_, err := stored.File[Record]{Path: File.Path, Version: 1}.Load(h)
	assert.ErrorIs(t, err, stored.ErrNewer)
}

func TestHoldWithoutATimeoutHasNoDeadline(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs(), Clock: &machinetest.Clock{}}
	require.NoError(t, h.Clock.Sleep(t.Context(), 3650*24*time.Hour))
	assert.Empty(t, Record{}.CutShort(h))
}

func TestProgressFitsTheTableOfJujuStatus(t *testing.T) {
	const wayOut = "; to requeue: `juju exec --machine 123 -- sudo touch /run/muster/release`"
	day := func(n int) time.Time { return time.Date(2030, 1, n, 3, 4, 5, 0, time.UTC) }
	for _, c := range []struct {
		awaited    Awaited
		deadline   time.Time
		head, tail string
	}{
		{Awaited{Name: "job 4", Limit: day(2)}, time.Time{}, "job 4 until 2030-01-02 03:04Z", ""},
		{Awaited{Name: "job 4", Unlimited: true}, time.Time{}, "job 4 (no time limit)", ""},
		{Awaited{Name: "job 4", Limit: day(2)}, day(3), "job 4 until 2030-01-02 03:04Z", "; drain-timeout runs out at 2030-01-03 03:04Z"},
		{Awaited{Name: "job 4", Limit: day(4)}, day(3), "job 4 until 2030-01-03 03:04Z", "; drain-timeout runs out at 2030-01-03 03:04Z"},
		{Awaited{Name: "job 4", Unlimited: true}, day(3), "job 4 until 2030-01-03 03:04Z", "; drain-timeout runs out at 2030-01-03 03:04Z"},
		{Awaited{Name: "jobs 1234567, 1234568", Brief: "2 jobs", Limit: day(2)}, time.Time{}, "2 jobs until 2030-01-02 03:04Z", "; it waits for jobs 1234567, 1234568"},
	} {
		shown := "waiting for " + c.head + wayOut
		assert.Equal(t, shown+c.tail, Record{Deadline: c.deadline}.Progress(c.awaited, "requeue", "123"))
		assert.LessOrEqual(t, len(shown+"..."), statusWidth)
	}
}

func TestSessionsAreCountedOnce(t *testing.T) {
	m := machinetest.New(afero.NewMemMapFs(), "login")
	m.StartProcess(machinetest.Process{PID: 9, Parent: 1, Name: "salloc"})
	m.StartProcess(machinetest.Process{PID: 20, Parent: 1, Name: "srun"})
	m.StartProcess(machinetest.Process{PID: 21, Parent: 20, Name: "srun"})
	m.StartProcess(machinetest.Process{PID: 30, Parent: 1, Name: "sbatch"})
	assert.Equal(t, []string{"salloc (pid 9)", "srun (pid 20)"}, Sessions(host.Host{FS: m.FS}))
}
