package jujutest_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func TestDiskRunsOutOfRoom(t *testing.T) {
	machine := jujutest.New(t, jujutest.Options{}).AddMachine()
	fs := machine.FS()
	require.NoError(t, afero.WriteFile(fs, "/var/old", make([]byte, 500), 0o600))
	machine.Disk().SetFreeBytes(100)

	machine.Go(func(_ context.Context, h host.Host) {
		_, err := h.WriteFile(host.File{Path: "/var/old", Data: make([]byte, 101)})
		require.ErrorIs(t, err, syscall.ENOSPC, "a replacement needs room beside the old content")
		_, err = h.WriteFile(host.File{Path: "/var/small", Data: make([]byte, 60)})
		require.NoError(t, err)
		_, err = h.WriteFile(host.File{Path: "/run/large", Data: make([]byte, 1000)})
		require.NoError(t, err)
		folder, err := h.FS.Open("/var")
		require.NoError(t, err)
		assert.EqualValues(t, 40, folder.(interface{ FreeBytes() int64 }).FreeBytes())
	})
	require.ErrorIs(t, afero.WriteFile(fs, "/var/cut", make([]byte, 50), 0o600), syscall.ENOSPC)
	assert.Zero(t, machine.Disk().FreeBytes(), "what fits is written")
	require.NoError(t, fs.Remove("/var/old"))
	assert.EqualValues(t, 500, machine.Disk().FreeBytes())
}

func TestDiskKeepsTheModelsTime(t *testing.T) {
	model := jujutest.New(t, jujutest.Options{})
	disk := model.NewDisk()
	model.Advance(time.Hour)
	written := model.Clock().Now()
	require.NoError(t, afero.WriteFile(disk, "/file", []byte("text"), 0o600))
	model.Advance(time.Hour)
	_, err := afero.ReadFile(disk, "/file")
	require.NoError(t, err)

	info, err := disk.Stat("/file")
	require.NoError(t, err)
	assert.Equal(t, written, info.ModTime())
}
