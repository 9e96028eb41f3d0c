package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func chooseFolder(t *testing.T, files map[string]string) (Platform, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	t.Setenv("MUSTER_LAB_JUJU", "")
	t.Setenv("MUSTER_LAB_SLURM", dir)
	return ChosenPlatform()
}

func TestImagesOfAFolderAreCachedByItsContent(t *testing.T) {
	cache := func(files map[string]string) string {
		platform, err := chooseFolder(t, files)
		require.NoError(t, err)
		return platform.slurmImages(false).dir()
	}
	first := cache(map[string]string{"a.deb": "one", "b.deb": "two"})

	assert.Equal(t, first, cache(map[string]string{"z.deb": "one", "b.deb": "two", "notes.txt": "three"}))
	assert.NotEqual(t, first, cache(map[string]string{"a.deb": "one", "b.deb": "rebuilt"}))
	assert.NotEqual(t, first, baseImages.dir())
}

func TestFolderWithoutPackagesIsRefused(t *testing.T) {
	_, err := chooseFolder(t, map[string]string{"slurm.tar.bz2": ""})
	assert.ErrorContains(t, err, "the folder has no .deb file")
}

func TestRelativeFolderIsFoundFromTheRepositorysRoot(t *testing.T) {
	want, err := filepath.Abs("recipes")
	require.NoError(t, err)
	dir, _ := findFolder("tests/lab/recipes")
	assert.Equal(t, want, dir)
}
