package machine_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// nfs refuses the opens that Linux's client does, and notes which files were last opened with O_DIRECT.
type nfs struct {
	afero.Fs
	direct map[string]bool
}

func (n nfs) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	n.direct[name] = flag&machine.OpenDirect != 0
	isDir, _ := afero.IsDir(n.Fs, name)
	if n.direct[name] && (isDir || flag&os.O_APPEND != 0) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EINVAL}
	}
	return n.Fs.OpenFile(name, flag&^machine.OpenDirect, mode)
}

func mountState(t *testing.T, kind string) (h host.Host, direct map[string]bool) {
	disk := nfs{Fs: afero.NewMemMapFs(), direct: map[string]bool{}}
	require.NoError(t, afero.WriteFile(disk.Fs, "/proc/mounts", []byte("/dev/sda1 / ext4 rw 0 0\nfiles:/ /srv "+kind+" rw 0 0\n"), 0o644))
	return machine.WithoutDelegations(host.Host{FS: disk}, "/srv/state"), disk.direct
}

func TestOnlyTheStateOnNFSv4IsOpenedDirect(t *testing.T) {
	for kind, want := range map[string]bool{"nfs4": true, "lustre": false} {
		h, direct := mountState(t, kind)
		for _, path := range []string{"/srv/state/folder/file", "/srv/state-of-another"} {
			require.NoError(t, afero.WriteFile(h.FS, path, nil, 0o600))
		}
		assert.Equal(t, map[string]bool{"/srv/state/folder/file": want, "/srv/state-of-another": false}, direct, kind)
		entries, err := afero.ReadDir(h.FS, "/srv/state/folder")
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	}
}

func TestAppendAsksForNoDelegationEither(t *testing.T) {
	const path = "/srv/state/events"
	h, direct := mountState(t, "nfs4")
	for _, text := range []string{"one", "two"} {
		file, err := h.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		require.NoError(t, err)
		assert.True(t, direct[path])
		_, err = file.WriteString(text)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	content, err := h.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "onetwo", string(content))
}
