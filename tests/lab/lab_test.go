package lab

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJujuVersionsAreThoseOfTheModules(t *testing.T) {
	repository, err := Repository()
	require.NoError(t, err)
	for module, release := range map[string]JujuRelease{".": Juju4, Juju4.module(): Juju4, Juju3.module(): Juju3} {
		content, err := os.ReadFile(filepath.Join(repository, module, "go.mod"))
		require.NoError(t, err)
		assert.Contains(t, string(content), "github.com/juju/juju "+release.source().version, module)
	}
}

func TestAnUnknownPlatformIsRefused(t *testing.T) {
	t.Setenv("MUSTER_LAB_JUJU", "")
	t.Setenv("MUSTER_LAB_SLURM", "testing")
	_, err := ChosenPlatform()
	assert.EqualError(t, err, `cannot use MUSTER_LAB_SLURM=testing: the choices are ["stable" "next" "mixed"], or a folder of Slurm's .deb files`)
}

func TestNamesCannotReachOutsideTheLab(t *testing.T) {
	for _, name := range []string{"", "..", "a/b", "a.b", "-a", "a-", "A", "a b", "a\n", "abcdefghijklmnopqrstuvwxy"} {
		assert.Error(t, checkName("lab", name), "%q", name)
	}
	for _, name := range []string{"a", "test-4194304", "abcdefghijklmnopqrstuvwx"} {
		assert.NoError(t, checkName("lab", name))
	}
}

func TestHostPath(t *testing.T) {
	l := &Lab{name: "x"}
	for inside, want := range map[string]string{
		"/shared":         stateRoot + "/x/shared",
		"/shared/a/b":     stateRoot + "/x/shared/a/b",
		"/home/alice/out": stateRoot + "/x/home/out",
		"/shared/../etc":  "",
		"/sharedx":        "",
		"shared/a":        "",
	} {
		assert.Equal(t, want, l.HostPath(inside), inside)
	}
}

func TestRespinChangesOnlyTheBytes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.charm")
	require.NoError(t, writeControllerCharm(file))
	before, err := os.ReadFile(file)
	require.NoError(t, err)

	require.NoError(t, Respin(file))

	after, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.NotEqual(t, before, after)
	archive, err := zip.OpenReader(file)
	require.NoError(t, err)
	defer archive.Close()
	assert.Len(t, archive.File, 4)
	dispatch, err := fs.ReadFile(archive, "dispatch")
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/sh\n", string(dispatch))
	info, err := fs.Stat(archive, "dispatch")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o755), info.Mode())
}
