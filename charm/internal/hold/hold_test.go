package hold

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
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
	machinetest.CheckStored(t, File, Record{Instance: "Q2W", Deadline: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Detached: true})
}

func TestHoldWithoutATimeoutHasNoDeadline(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs(), Clock: &machinetest.Clock{}}
	require.NoError(t, h.Clock.Sleep(t.Context(), longestTimeout))
	assert.Empty(t, Record{}.CutShort(h))
}

func TestWayOutGivesACommandThatTheUserUbuntuMayRun(t *testing.T) {
	const command = "to requeue now, run `juju exec --machine 3/lxd/0 -- sudo touch /run/muster/release`"
	assert.Equal(t, command, Record{}.WayOut("requeue", "3/lxd/0"))
	assert.Equal(t, "drain-timeout runs out at 2030-01-02 03:04:05 UTC; "+command,
		Record{Deadline: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}.WayOut("requeue", "3/lxd/0"))
}

func TestSessionsAreCountedOnce(t *testing.T) {
	m := machinetest.New(afero.NewMemMapFs(), "login")
	m.StartProcess(machinetest.Process{PID: 9, Parent: 1, Name: "salloc"})
	m.StartProcess(machinetest.Process{PID: 20, Parent: 1, Name: "srun"})
	m.StartProcess(machinetest.Process{PID: 21, Parent: 20, Name: "srun"})
	m.StartProcess(machinetest.Process{PID: 30, Parent: 1, Name: "sbatch"})
	assert.Equal(t, []string{"salloc (pid 9)", "srun (pid 20)"}, Sessions(host.Host{FS: m.FS}))
}
