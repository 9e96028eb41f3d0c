package slurmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetadataFileDescribesTheNode(t *testing.T) {
	c := newCluster(t, values{"node-metadata": "\ufeff# where it is\r\nrack=4 Power.Feed=\"b 2\"\r\n\r\nPATH=/evil\r\n"})
	want, err := os.ReadFile("testdata/node.env")
	require.NoError(t, err)
	assert.Equal(t, string(want), c.machine.ReadFile("/etc/muster/node.env"))

	c.configure(values{"node-metadata": "a-b=1 a_b=2"})
	assert.Contains(t, c.Status(unit), "would both be MUSTER_META_A_B")
	assert.Equal(t, string(want), c.machine.ReadFile("/etc/muster/node.env"))
}

func TestShellsTakeAnyMetadataAsText(t *testing.T) {
	c := newCluster(t, nil)
	dir := t.TempDir()
	for _, value := range []string{
		"$(touch ran)", "`touch ran`", "'; touch ran; '", "it's", "''", "${HOME} ~ * !! %s", "a; touch ran && b | c > ran", "é\t日本", "-n", "x='y'",
	} {
		c.configure(values{"node-metadata": `note="` + value + `"`})
		require.NoError(t, os.WriteFile(filepath.Join(dir, "node.env"), []byte(c.machine.ReadFile("/etc/muster/node.env")), 0o600))
		for _, shell := range []string{"sh", "bash"} {
			script := exec.CommandContext(t.Context(), shell, "-euc", `. ./node.env; printf %s "$MUSTER_META_NOTE"`)
			script.Dir = dir
			out, err := script.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Equal(t, value, string(out), shell)
			assert.NoFileExists(t, filepath.Join(dir, "ran"))
		}
	}
}

func TestZoneCannotAddALine(t *testing.T) {
	c := newCluster(t, nil)
	c.machine.Juju.Zone = "a'\nMUSTER_REAL_MEMORY='1"
	c.Run(unit, "check-health", nil)
	assert.Equal(t, 1, strings.Count(c.machine.ReadFile("/etc/muster/node.env"), "\nMUSTER_REAL_MEMORY="))
}
