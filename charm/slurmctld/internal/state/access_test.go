package state_test

import (
	"context"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

var slurmUser = host.Owner{UID: 64030, GID: 64031}

// realDisk returns a machine whose root folder is one of this machine's, with the state's folder as the packages make it.
func realDisk(t *testing.T) (h host.Host, root string) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder to another user")
	}
	root = t.TempDir()
	h = host.Local()
	h.FS = afero.NewBasePathFs(h.FS, root)
	h.Runner = host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) { return host.Output{}, nil })
	_, err := h.WriteFile(host.File{Path: "/etc/passwd", Data: []byte("slurm:x:64030:64031::/nonexistent:/usr/sbin/nologin\n")})
	require.NoError(t, err)
	for _, dir := range []string{"/var/lib/slurm", paths.StateSaveLocation} {
		require.NoError(t, h.FS.MkdirAll(dir, 0o755))
		require.NoError(t, h.FS.Chown(dir, slurmUser.UID, slurmUser.GID))
	}
	return h, root
}

func TestScriptsThatOnlySlurmctldRunsAreClosedToUsers(t *testing.T) {
	h, root := realDisk(t)
	const script = "#!/bin/sh\n"
	var files conffile.Files
	files[conffile.SlurmConf] = "PrologSlurmctld=/etc/slurm/bill.sh\nEpilogSlurmctld=/etc/slurm/both.sh\nEpilog=both.sh\nProlog=node.sh\n"
	site := sitefiles.Files{"bill.sh": script, "both.sh": script, "node.sh": script, "job_submit.lua": "--\n", "cli_filter.lua": "--\n"}
	require.NoError(t, state.WriteFiles(h, conffile.Dir, files.WithSite(site)))
	for name, mode := range map[string]fs.FileMode{"bill.sh": 0o750, "both.sh": 0o755, "node.sh": 0o755, "job_submit.lua": 0o640, "cli_filter.lua": 0o644} {
		info, err := os.Stat(root + conffile.Dir + "/" + name)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode(), name)
		owner := info.Sys().(*syscall.Stat_t)
		assert.Zero(t, owner.Uid, name)
		assert.Equal(t, mode&0o004 == 0, int(owner.Gid) == slurmUser.GID, name)
	}
}

func TestSiteFileCannotLeaveItsFolder(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	err := state.WriteFiles(h, conffile.Dir, conffile.Files{}.WithSite(sitefiles.Files{"../x": "text"}))
	assert.ErrorContains(t, err, "must be a plain name")
	written, _ := afero.Exists(h.FS, "/etc")
	assert.False(t, written)
}

func TestSharedStorageThatOthersCanWriteIsRefused(t *testing.T) {
	for message, spoil := range map[string]func(afero.Fs) error{
		"other users can write /srv/shared,": func(disk afero.Fs) error { return disk.Chmod("/srv/shared", 0o777|fs.ModeSticky) },
		"other users can write /srv,":        func(disk afero.Fs) error { return disk.Chmod("/srv", 0o775) },
		"/srv/shared belongs to user 2000":   func(disk afero.Fs) error { return disk.Chown("/srv/shared", 2000, 2000) },
	} {
		h, _ := realDisk(t)
		require.NoError(t, h.FS.MkdirAll("/srv/shared", 0o755))
		require.NoError(t, h.FS.Chmod("/srv", 0o777|fs.ModeSticky))
		from := state.Open(h, state.Location{})
		to := state.Open(h, state.Location{Directory: "/srv/shared/slurmctld"})
		require.NoError(t, from.Prepare(t.Context(), to, slurmUser))
		require.NoError(t, spoil(h.FS))
		assert.ErrorContains(t, from.Prepare(t.Context(), to, slurmUser), message)
	}
}

func TestRootFollowsNoLinkThatSlurmHasMade(t *testing.T) {
	h, root := realDisk(t)
	require.NoError(t, os.Mkdir(root+"/private", 0o700))
	require.NoError(t, os.WriteFile(root+"/private/secret", []byte("secret"), 0o600))
	link := func(target, name string) {
		require.NoError(t, os.RemoveAll(root+name))
		require.NoError(t, os.Symlink(root+target, root+name))
		require.NoError(t, os.Lchown(root+name, slurmUser.UID, slurmUser.GID))
	}
	store := state.Open(h, state.Location{})

	link("/private/secret", store.Dir()+"/clustername")
	saved, _ := store.ReadSaved()
	assert.Empty(t, saved.ClusterName)

	link("/private/new", store.Dir()+"/lock")
	_, err := machine.Lock(h, store.Dir()+"/lock", machine.Wait)
	assert.ErrorIs(t, err, host.ErrForeignLink)

	link("/private", store.Dir())
	assert.ErrorIs(t, store.Delete(slurmUser), host.ErrForeignLink)

	entries, err := os.ReadDir(root + "/private")
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	secret, err := h.ReadFile("/private/secret")
	require.NoError(t, err)
	assert.Equal(t, "secret", string(secret))
}

func TestStateBehindALinkOfRootsIsCopiedWhole(t *testing.T) {
	h, root := realDisk(t)
	_, err := h.WriteFile(host.File{Path: "/data/state/job_state", Data: []byte("jobs")})
	require.NoError(t, err)
	require.NoError(t, os.Remove(root+paths.StateSaveLocation))
	require.NoError(t, os.Symlink(root+"/data/state", root+paths.StateSaveLocation))
	size, err := state.Open(h, state.Location{}).Size()
	require.NoError(t, err)
	assert.Equal(t, int64(len("jobs")), size)
}
