package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const serviceUser = 64030

// folders returns one that belongs to a service's user, and one of root's that has the file "secret".
func folders(t *testing.T) (theirs, roots string) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder to another user")
	}
	theirs = filepath.Join(t.TempDir(), "state")
	roots = t.TempDir()
	require.NoError(t, os.Mkdir(theirs, 0o700))
	require.NoError(t, os.Chown(theirs, serviceUser, serviceUser))
	require.NoError(t, os.WriteFile(roots+"/secret", []byte("secret"), 0o600))
	return theirs, roots
}

func link(t *testing.T, target, name string, owner int) {
	require.NoError(t, os.Symlink(target, name))
	require.NoError(t, os.Lchown(name, owner, owner))
}

func TestRootFollowsNoLinkOfAnotherUser(t *testing.T) {
	theirs, roots := folders(t)
	link(t, roots+"/secret", theirs+"/file", serviceUser)
	link(t, roots+"/new", theirs+"/dangling", serviceUser)
	link(t, roots, theirs+"/folder", serviceUser)
	h := Host{FS: localDisk()}
	for _, path := range []string{theirs + "/file", theirs + "/dangling", theirs + "/folder/secret"} {
		_, readErr := h.ReadFile(path)
		_, statErr := h.FS.Stat(path)
		_, appendErr := h.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		for i, err := range []error{
			readErr, statErr, appendErr, h.FS.Chown(path, serviceUser, serviceUser), h.FS.Chmod(path, 0o666),
			h.FS.Chtimes(path, time.Now(), time.Now()), h.FS.MkdirAll(path, 0o700),
		} {
			assert.ErrorIs(t, err, ErrForeignLink, "operation %d on %s", i, path)
		}
	}
	_, writeErr := h.WriteFile(File{Path: theirs + "/folder/secret"})
	for i, err := range []error{writeErr, h.FS.RemoveAll(theirs + "/folder/secret"), h.FS.Rename(theirs+"/folder/secret", theirs+"/taken")} {
		assert.ErrorIs(t, err, ErrForeignLink, "operation %d", i)
	}

	// A link itself can be replaced or removed.
	_, err := h.WriteFile(File{Path: theirs + "/file", Data: []byte("new")})
	require.NoError(t, err)
	require.NoError(t, h.FS.RemoveAll(theirs+"/folder"))

	entries, err := os.ReadDir(roots)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	info, err := os.Stat(roots + "/secret")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.Equal(t, int64(len("secret")), info.Size())
	assert.Zero(t, info.Sys().(*syscall.Stat_t).Uid)
}

func TestRootFollowsItsOwnLinks(t *testing.T) {
	theirs, roots := folders(t)
	link(t, roots, theirs+"/moved", 0)
	link(t, "loop", theirs+"/loop", 0)
	h := Host{FS: localDisk()}
	_, err := h.WriteFile(File{Path: theirs + "/moved/a/b", Data: []byte("text")})
	require.NoError(t, err)
	assert.FileExists(t, roots+"/a/b")
	var walked []string
	require.NoError(t, afero.Walk(h.FS, theirs+"/moved/.", func(path string, _ fs.FileInfo, err error) error {
		walked = append(walked, filepath.Base(path))
		return err
	}))
	assert.Equal(t, []string{".", "a", "b", "secret"}, walked)

	_, err = h.ReadFile(theirs + "/loop")
	assert.ErrorIs(t, err, syscall.ELOOP)
	_, err = h.ReadFile(theirs + "/no/such/file")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, theirs+"/no/such/file")
	_, err = h.ReadFile("/proc/self/status")
	assert.NoError(t, err)
}

func TestLinkThatAppearsAfterTheCheckLeadsNowhere(t *testing.T) {
	theirs, roots := folders(t)
	require.NoError(t, os.Mkdir(theirs+"/other", 0o700))
	require.NoError(t, os.WriteFile(theirs+"/other/secret", nil, 0o600))
	for name, target := range map[string]string{"outside": roots, "beside": "other"} {
		checked, err := checkPath(theirs+"/"+name+"/secret", true)
		require.NoError(t, err)
		link(t, target, theirs+"/"+name, serviceUser)
		root, rest, err := checked.open()
		if err == nil {
			_, err = root.ReadFile(rest)
			require.NoError(t, root.Close())
		}
		assert.Error(t, err, name)
	}
}
