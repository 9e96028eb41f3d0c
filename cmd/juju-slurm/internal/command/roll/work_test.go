package roll

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
)

// runIn runs a script with its files in dir, and with another command in place of the reboot.
func runIn(t *testing.T, dir, script, reboot string) (string, error) {
	script = strings.NewReplacer("/var/lib/muster-roll", "disk", "/run/muster-roll", "memory", "/etc/needrestart/conf.d", ".", "systemd-run", reboot, "systemctl reboot", "").Replace(script)
	require.NotContains(t, script, "system")
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir = dir
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

func TestCommandRunsUntilItHasSucceededOnce(t *testing.T) {
	const command = `printf '%s\n' "it's \$1" ; test -e ready # )`
	dir := t.TempDir()
	work := shellCommand(command)
	id := tag.NewRollID(work.name(), time.Unix(1, 0))
	out, err := runIn(t, dir, work.script(id), "")
	assert.EqualError(t, err, "exit status 1")
	assert.Equal(t, "it's $1", out)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "ready"), nil, 0o600))
	for _, run := range []struct {
		id   tag.RollID
		want string
	}{{id, "it's $1"}, {id, ""}, {tag.NewRollID(work.name(), time.Unix(2, 0)), "it's $1"}} {
		out, err = runIn(t, dir, work.script(run.id), "")
		assert.NoError(t, err)
		assert.Equal(t, run.want, out)
	}
}

func TestRebootIsAskedForOnce(t *testing.T) {
	dir := t.TempDir()
	script := reboot{}.script(tag.NewRollID(tag.RebootWork, time.Unix(1, 0)))
	out, err := runIn(t, dir, script, "false")
	assert.Error(t, err)
	assert.Equal(t, rebootRefused, out)

	for _, want := range []string{"asked", ""} {
		out, err = runIn(t, dir, script, "echo asked; :")
		assert.NoError(t, err)
		assert.Equal(t, want, out)
	}
	require.NoError(t, os.Remove(filepath.Join(dir, "memory")))
	out, _ = runIn(t, dir, script, "echo asked; :")
	assert.Equal(t, rebootDone, out)
}
