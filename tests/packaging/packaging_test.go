// Package packaging_test uses the repository as a newcomer would: from a clone, and from another module.
package packaging_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"debug/buildinfo"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/juju/juju/domain/deployment/charm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/juju/pack"
)

const (
	root          = "../.."
	maxHookBinary = 12_000_000
	// The controller's binary is also the exporter and the mail program, and links their libraries.
	maxControllerBinary = 24_000_000
)

func run(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	// An outer make or git must not steer these commands.
	inherited := slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(MAKEFLAGS|MAKELEVEL|DIST|ARCH|GIT_\w+)=`).MatchString)
	cmd.Dir = dir
	cmd.Env = slices.Concat(inherited, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file"}, env)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%q\n%s%s", argv, out, &stderr)
	return strings.TrimSpace(string(out))
}

// publish commits the working tree to a new repository, and returns its path.
func publish(t *testing.T) string {
	repository := t.TempDir()
	run(t, repository, nil, "git", "init", "--quiet", "--bare")
	git := []string{"git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	run(t, root, nil, append(git, "add", "--all")...)
	run(t, root, nil, append(git, "commit", "--quiet", "--message", "Test")...)
	return repository
}

func read(t *testing.T, elements ...string) []byte {
	data, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(t, err)
	return data
}

func linksJuju(t *testing.T, binary []byte) bool {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	require.NoError(t, err)
	return strings.Contains(info.String(), "\tgithub.com/juju/juju\t")
}

// checkArchive holds a packed charm to what Juju and the project ask of it.
func checkArchive(t *testing.T, path, name string) {
	archive, err := charm.ReadCharmArchive(path)
	require.NoError(t, err)
	assert.Equal(t, name, archive.Meta().Name)
	assert.NoError(t, charm.CheckMeta(archive))
	assert.Len(t, archive.Manifest().Bases, 2)
	assert.NotEmpty(t, archive.Config().Options)
	assert.NotNil(t, archive.Meta().Assumes)

	files, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer files.Close()
	binary, err := fs.ReadFile(files, "dispatch")
	require.NoError(t, err)
	t.Logf("the hook binary of %s has %.1f MB", name, float64(len(binary))/1e6)
	assert.Less(t, len(binary), cmp.Or(map[string]int{"muster-slurmctld": maxControllerBinary}[name], maxHookBinary))
	assert.False(t, linksJuju(t, binary), "a hook binary must not link Juju, which is under the AGPL")
}

// checkRecipe runs a project's build as charmcraft would, with nothing around the project.
func checkRecipe(t *testing.T, project, packed string) {
	alone := filepath.Join(t.TempDir(), "project")
	install := t.TempDir()
	require.NoError(t, os.Rename(project, alone))
	var recipe struct {
		Parts map[string]struct {
			Source string `yaml:"source"`
			Build  string `yaml:"override-build"`
		} `yaml:"parts"`
	}
	require.NoError(t, yaml.Unmarshal(read(t, alone, "charmcraft.yaml"), &recipe))
	part := recipe.Parts["dispatch"]
	run(t, filepath.Join(alone, part.Source), []string{"CRAFT_PART_INSTALL=" + install}, "sh", "-ec", part.Build)

	files, err := zip.OpenReader(packed)
	require.NoError(t, err)
	defer files.Close()
	for name, built := range map[string][]byte{"dispatch": read(t, install, "dispatch"), "metadata.yaml": read(t, alone, "metadata.yaml")} {
		want, err := fs.ReadFile(files, name)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, built), "charmcraft and `make pack` must give the same %s", name)
	}
}

func TestFreshClonePacks(t *testing.T) {
	clone := t.TempDir()
	run(t, clone, nil, "git", "clone", "--quiet", publish(t), ".")
	run(t, clone, nil, "make", "pack", "craft")

	for name, dir := range map[string]string{"slurmctld": ".", "slurmd": "charm/slurmd", "sackd": "charm/sackd", "slurmrestd": "charm/slurmrestd", "slurmdbd": "charm/slurmdbd"} {
		t.Run(name, func(t *testing.T) {
			packed := filepath.Join(clone, "dist", name+".charm")
			checkArchive(t, packed, "muster-"+name)

			checkRecipe(t, filepath.Join(clone, "dist/craft", name), packed)

			again, err := pack.Charm(t.Context(), pack.Options{Dir: filepath.Join(root, dir), Main: filepath.Join(root, "hooks", name)})
			require.NoError(t, err)
			assert.True(t, bytes.Equal(read(t, packed), again.Data), "another folder at another time must give the same bytes")
		})
	}
	assert.True(t, linksJuju(t, read(t, clone, "dist/juju-slurm")))
	assert.Contains(t, run(t, clone, nil, "dist/juju-slurm", "--description"), "Slurm")
	assert.Empty(t, run(t, clone, nil, "git", "status", "--porcelain"), "packing must leave the clone clean")
}
