package local

import (
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
)

func TestPartOfTheProcessesDoesNotShowANodeIdle(t *testing.T) {
	m := machinetest.New(afero.NewMemMapFs(), "r1n01")
	m.StartProcess(machinetest.Process{PID: 1, Name: "systemd"})
	m.StartProcess(machinetest.Process{PID: 9, Parent: 1, Name: "slurmstepd"})
	h := host.Host{FS: machinetest.Unreadable{Fs: m.FS, Path: "/proc/9/status", Err: syscall.ENOMEM}, Runner: m.Runner(nil)}
	assert.Equal(t, hold.Working, ReadJobs(t.Context(), h, "r1n01").Work().Level)
}
