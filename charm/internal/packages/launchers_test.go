package packages_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/host"
)

func TestLauncherRunsTheScriptThatSlurmConfCarries(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	require.NoError(t, packages.InstallLaunchers(h))
	launcher, err := h.ReadFile(sitefiles.LauncherDir + "/TaskProlog")
	require.NoError(t, err)
	dir := t.TempDir()
	conf := "KillWait=5\n#TaskEpilog: #!/bin/false\n"
	for line := range strings.Lines("#!/bin/sh -e\ncat <<END\n$1 \\$HOME *\nEND\nexit 7\n") {
		conf += sitefiles.LaunchedLine("TaskProlog") + line
	}
	require.NoError(t, os.WriteFile(dir+"/slurm.conf", []byte(conf), 0o600))
	require.NoError(t, os.WriteFile(dir+"/TaskProlog", bytes.Replace(launcher, []byte("/run/slurm/conf"), []byte(dir), 1), 0o600))

	command := exec.CommandContext(t.Context(), "sh", dir+"/TaskProlog", "two words")
	out, _ := command.Output()
	assert.Equal(t, "two words $HOME *\n", string(out))
	assert.Equal(t, 7, command.ProcessState.ExitCode())
}
