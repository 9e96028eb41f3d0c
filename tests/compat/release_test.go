package compat

import (
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/sackd"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/charm/slurmdbd"
	"github.com/muster-hpc/muster/charm/slurmrestd"
	"github.com/muster-hpc/muster/internal/version"
	"github.com/muster-hpc/muster/lib/juju"
)

const root = "../.."

func read(t *testing.T, elements ...string) string {
	data, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(t, err)
	return string(data)
}

func glob(t *testing.T, pattern string) []string {
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

// dependOn has go test run again once a file in these folders changes. Its cache cannot see what
// a child process reads.
func dependOn(t *testing.T, folders ...string) {
	for _, folder := range folders {
		require.NoError(t, filepath.WalkDir(filepath.Join(root, folder), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
}

func TestReleasedNamesRemain(t *testing.T) {
	dependOn(t, "lib", "cmd")
	offered, err := Offered(t.Context(), root, map[string]juju.Charm{
		"muster-sackd": sackd.New(), "muster-slurmctld": slurmctld.New(), "muster-slurmd": slurmd.New(), "muster-slurmdbd": slurmdbd.New(),
		"muster-slurmrestd": slurmrestd.New(),
	})
	require.NoError(t, err)

	var released []string
	for _, file := range glob(t, "testdata/names/*.txt") {
		released = append(released, strings.Split(strings.TrimSpace(read(t, file)), "\n")...)
	}
	slices.Sort(released)
	for _, name := range Gone(slices.Compact(released), offered, []byte(read(t, root, "CHANGELOG.md"))) {
		t.Errorf("`%s` is gone: bring it back, or name it so in an item under \"### Upgrade steps\" in CHANGELOG.md", name)
	}
}

func TestCharmsAreNumberedAfterTheReleases(t *testing.T) {
	next := len(glob(t, "testdata/charms/*.tar.gz")) + 1
	for _, file := range append(glob(t, root+"/charm/*/metadata.yaml"), root+"/metadata.yaml") {
		var metadata struct{ Tags []string }
		require.NoError(t, yaml.Unmarshal([]byte(read(t, file)), &metadata))
		assert.Equal(t, next, version.Number(metadata.Tags, true), "%s needs the tag muster-release-%d", file, next)
	}
}

func TestReleasedTutorialPassesItsTests(t *testing.T) {
	dependOn(t, "lib", "tests/compat/testdata/motd")
	out, err := run(t.Context(), "testdata/motd", "go", "test", "-v", ".")
	require.NoError(t, err)
	assert.Contains(t, out, "--- PASS")
}

func TestBaselineMatchesItsCommit(t *testing.T) {
	commit := strings.TrimSpace(read(t, "testdata/commit"))
	if _, err := run(t.Context(), root, "git", "cat-file", "-e", commit); err != nil {
		t.Skipf("this clone lacks %s", commit)
	}
	again := t.TempDir()
	require.NoError(t, Record(t.Context(), root, commit, again))

	want := contents(t, again)
	got := contents(t, "testdata")
	assert.Len(t, contents(t, "testdata/motd"), len(contents(t, filepath.Join(again, "motd"))))
	for name := range want {
		if want[name] != got[name] {
			t.Errorf("testdata/%s is not the release's: run go run ./tests/compat/record %s", name, commit)
		}
	}
}

// contents returns the files under dir, uncompressed, since versions of git compress differently.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files[name] = read(t, dir, name)
		if filepath.Ext(name) != ".gz" {
			return nil
		}
		compressed, err := gzip.NewReader(strings.NewReader(files[name]))
		require.NoError(t, err)
		plain, err := io.ReadAll(compressed)
		files[name] = string(plain)
		return err
	}))
	return files
}
