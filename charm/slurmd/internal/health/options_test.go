package health

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHealthCheckCommand(t *testing.T) {
	for text, want := range map[string][]string{
		" \r\n":                        {},
		"\ufeff/usr/sbin/nhc -t 5\r\n": {"/usr/sbin/nhc", "-t", "5"},
		"check \\\r\n  --all":          {"check", "--all"},
		`sh -c 'a | b' "$HOME"`:        {"sh", "-c", "a | b", "$HOME"},
		"# disks\r\n\r\ncheck --all\n": {"check", "--all"},
		"sh -c 'a\n# kept\nb'":         {"sh", "-c", "a\n# kept\nb"},
	} {
		got, err := ParseCommand(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{
		"a 'b": "unterminated", "a && b": "needs a shell", "a; b": "needs a shell", "a|b": "needs a shell", "a >/dev/null": "needs a shell",
		"a\nb": "needs a shell", strings.Repeat("a", 16<<10+1): "over the limit of 16 KiB",
	} {
		_, err := ParseCommand(text)
		assert.ErrorContains(t, err, complaint)
	}
}
