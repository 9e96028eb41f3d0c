package slurmd

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, New()) }

func TestDrainTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 24 * time.Hour, "0": 0, "90m": 90 * time.Minute, "\ufeff 24H\r\n": 24 * time.Hour,
		"7d": 168 * time.Hour, "1d 12h": 36 * time.Hour, "1.5h": 90 * time.Minute, "3650d": 87600 * time.Hour,
	} {
		got, err := parseDrainTimeout(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"30", "-1h", "1d-1h", "d", "1.5d", "soon", "1:00:00", "3651d", "65535d", "99999999999d", "2562047h"} {
		_, err := parseDrainTimeout(text)
		assert.ErrorContains(t, err, "drain-timeout: ", text)
	}
}

func TestHealthCheckCommand(t *testing.T) {
	for text, want := range map[string][]string{
		" \r\n":                        {},
		"\ufeff/usr/sbin/nhc -t 5\r\n": {"/usr/sbin/nhc", "-t", "5"},
		"check \\\r\n  --all":          {"check", "--all"},
		`sh -c 'a | b' "$HOME"`:        {"sh", "-c", "a | b", "$HOME"},
		"# disks\r\n\r\ncheck --all\n": {"check", "--all"},
		"sh -c 'a\n# kept\nb'":         {"sh", "-c", "a\n# kept\nb"},
	} {
		got, err := parseCommand(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{
		"a 'b": "unterminated", "a && b": "needs a shell", "a; b": "needs a shell", "a|b": "needs a shell", "a >/dev/null": "needs a shell",
		"a\nb": "needs a shell", strings.Repeat("a", 16<<10+1): "over the limit of 16 KiB",
	} {
		_, err := parseCommand(text)
		assert.ErrorContains(t, err, complaint)
	}
}
