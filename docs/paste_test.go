package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// juju config replaces an option whole, so a command that gives one a literal value drops what the reader had in it.
func TestNoCommandReplacesAnOptionThatHoldsManySettings(t *testing.T) {
	replaces := regexp.MustCompile(`juju config .*\b(\w+-parameters|site-files|(node|gres|partition)-config)=[^@]`)
	pages, err := filepath.Glob("*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			assert.NotRegexp(t, replaces, line, page)
		}
	}
}
