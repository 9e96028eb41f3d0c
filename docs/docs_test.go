// Package docs_test holds the manual to the product.
package docs_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

var update = flag.Bool("update", false, "rewrite reference.md")

type field struct {
	Type, Description string
	Default           *string
}

type endpoints map[string]struct{ Interface string }

type charmYAML struct {
	Name, Summary             string
	Provides, Requires, Peers endpoints
	Config                    struct{ Options map[string]field }
	Actions                   map[string]struct {
		Description string
		Params      map[string]field
		Required    []string
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func oneLine(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}

func (f field) row(name string, required bool) string {
	byDefault := ""
	if required {
		byDefault = "required"
	} else if f.Default != nil && *f.Default != "" {
		byDefault = "`" + *f.Default + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, f.Type, byDefault, oneLine(f.Description))
}

func (c charmYAML) markdown() string {
	const header = "\n| %s | Type | Default | Meaning |\n|---|---|---|---|\n"
	parts := []string{fmt.Sprintf("\n## %s\n\n%s\n\n| Endpoint | Role | Interface |\n|---|---|---|\n", c.Name, oneLine(c.Summary))}
	roles := map[string]endpoints{"provides": c.Provides, "requires": c.Requires, "peer": c.Peers}
	for _, role := range keys(roles) {
		for _, name := range keys(roles[role]) {
			parts = append(parts, fmt.Sprintf("| `%s` | %s | `%s` |\n", name, role, roles[role][name].Interface))
		}
	}
	parts = append(parts, fmt.Sprintf(header, "Option"))
	for _, name := range keys(c.Config.Options) {
		parts = append(parts, c.Config.Options[name].row(name, false))
	}
	for _, name := range keys(c.Actions) {
		action := c.Actions[name]
		parts = append(parts, fmt.Sprintf("\n### `%s`\n\n%s\n", name, oneLine(action.Description)))
		if len(action.Params) > 0 {
			parts = append(parts, fmt.Sprintf(header, "Parameter"))
		}
		for _, param := range keys(action.Params) {
			parts = append(parts, action.Params[param].row(param, slices.Contains(action.Required, param)))
		}
	}
	return strings.Join(parts, "")
}

func TestReferenceMatchesTheYAML(t *testing.T) {
	pages := []string{"# Options and actions\n\nGenerated from each charm's YAML by `go test ./docs -update`.\n"}
	for _, dir := range []string{"..", "../charm/slurmd", "../charm/sackd", "../charm/slurmdbd", "../charm/slurmrestd"} {
		var charm charmYAML
		for _, file := range []string{"metadata.yaml", "charmcraft.yaml"} {
			require.NoError(t, yaml.Unmarshal([]byte(read(t, filepath.Join(dir, file))), &charm))
		}
		pages = append(pages, charm.markdown())
	}
	want := strings.Join(pages, "")
	if *update {
		require.NoError(t, os.WriteFile("reference.md", []byte(want), 0o644))
	}
	assert.Equal(t, want, read(t, "reference.md"), "run go test ./docs -update")
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("*.md")
	require.NoError(t, err)
	link := regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	code := regexp.MustCompile("(?s)```.*?```")
	for _, page := range append(pages, "../README.md", "../CONTRIBUTING.md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, page)
		}
	}
}
