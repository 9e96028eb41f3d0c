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
	for _, name := range []string{"charmcraft.yaml", "main.go", "main_test.go"} {
		files = append(files, string(read(t, example, name)))
	}
	assert.Equal(t, files, blocks(t, "yaml|go"))
}

// fromGit returns an environment in which the go command fetches the working tree by its git URL.
func fromGit(t *testing.T) (env []string, downloaded string) {
	// A module cache of its own keeps the made-up version out of the user's, which serves the rest.
	cache := t.TempDir()
	bin := t.TempDir()
	downloads := filepath.Join(run(t, root, nil, "go", "env", "GOMODCACHE"), "cache/download")
	return []string{
		"MUSTER=file://" + publish(t), "GOMODCACHE=" + cache, "GOFLAGS=-modcacherw -trimpath", "GOSUMDB=off", "GOBIN=" + bin, "PATH=" + bin + ":" + os.Getenv("PATH"),
		"GOPROXY=file://" + downloads + "," + run(t, root, nil, "go", "env", "GOPROXY"),
	}, filepath.Join(cache, "cache/download")
}

func TestTutorialWorksInAModuleOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	steps := blocks(t, "sh")
	env, downloaded := fromGit(t)
	source, err := filepath.Abs(example)
	require.NoError(t, err)

	printed := run(t, dir, append(env, "EXAMPLE="+source), "sh", "-ec", steps[0]+`cp "$EXAMPLE"/* .; charm-init -version; go tool charm-pack -version;`+steps[1])

	assert.Len(t, regexp.MustCompile(`ok\s+example.com/motd`).FindAllString(printed, -1), 2, "as it is written, and as the tutorial leaves it")
	assert.Len(t, regexp.MustCompile(`(?m)^v0\.0\.0-\d+-\w+$`).FindAllString(printed, -1), 2, "each command reports its version")
	checkArchive(t, filepath.Join(dir, "motd/motd.charm"), "motd")
	modules := strings.Fields(run(t, downloaded, nil, "sh", "-c", `find . -name '*.zip' | sed 's,^\./,,; s,/@v/.*,,'`))
	assert.ElementsMatch(t, []string{
		"github.com/muster-hpc/muster", "github.com/kballard/go-shellquote",
		"github.com/spf13/afero", "golang.org/x/sys", "golang.org/x/text", "gopkg.in/yaml.v3",
	}, modules)
}
