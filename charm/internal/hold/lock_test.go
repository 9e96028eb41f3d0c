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

func TestLockIsKeptForAsLongAsTheHookWouldHaveWaited(t *testing.T) {
	start := (&machinetest.Clock{}).Now()
	for name, c := range map[string]struct {
		record Record
		// releaseAt is when an operator releases the machine. Its session ends after three hours.
		releaseAt, want time.Duration
	}{
		"the hold is over": {},
		"the session ends": {record: Record{Instance: "Q2W"}, want: 3 * time.Hour},
		"drain-timeout":    {record: Record{Instance: "Q2W", Deadline: start.Add(time.Hour)}, want: time.Hour},
		"a release":        {record: Record{Instance: "Q2W"}, releaseAt: 2 * time.Hour, want: 2 * time.Hour},
	} {
		m := machinetest.New(afero.NewMemMapFs(), "login")
		end := m.StartProcess(machinetest.Process{PID: 20, Parent: 1, Name: "srun"})
		clock := &machinetest.Clock{}
		clock.Slept = func() {
			if clock.Elapsed >= 3*time.Hour {
				end()
			}
			if c.releaseAt > 0 && clock.Elapsed >= c.releaseAt {
				require.NoError(t, afero.WriteFile(m.FS, ReleasePath, nil, 0o644))
			}
		}
		h := host.Host{FS: m.FS, Clock: clock}
		require.NoError(t, lockFile.Save(h, c.record))
		require.NoError(t, KeepLock(t.Context(), h))
		assert.InDelta(t, c.want.Seconds(), clock.Elapsed.Seconds(), 15, name)
	}
}
