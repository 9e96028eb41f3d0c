package packaging_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const example = root + "/examples/motd"

// blocks returns the tutorial's fenced blocks in the languages that a pattern matches.
func blocks(t *testing.T, languages string) (found []string) {
	fence := regexp.MustCompile("(?s)\n```(?:" + languages + ")\n(.*?\n)```\n")
	for _, match := range fence.FindAllSubmatch(read(t, root, "docs/writing-a-charm.md"), -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func TestTutorialShowsTheExample(t *testing.T) {
	var files []string
	for _, name := range []string{"metadata.yaml", "charmcraft.yaml", "main.go", "main_test.go"} {
		files = append(files, string(read(t, example, name)))
	}
	assert.Equal(t, files, blocks(t, "yaml|go"))
}

func TestTutorialWorksInAModuleOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(example)))
	// A module cache of its own keeps the made-up version out of the user's, which serves the rest.
	downloads := filepath.Join(run(t, dir, nil, "go", "env", "GOMODCACHE"), "cache/download")
	env := []string{
		"MUSTER=" + publish(t), "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw", "GOSUMDB=off",
		"GOPROXY=file://" + downloads + "," + run(t, dir, nil, "go", "env", "GOPROXY"),
	}

	printed := run(t, dir, env, "sh", "-ec", strings.Join(blocks(t, "sh"), ""))

	assert.Regexp(t, `ok\s+example.com/motd`, printed)
	checkArchive(t, filepath.Join(dir, "motd.charm"), "motd")
	assert.NotContains(t, string(read(t, dir, "go.mod")), "github.com/juju/")
}
