package importconf

import (
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
)

func TestFilesAreToldApartByTheirText(t *testing.T) {
	disk := afero.NewMemMapFs()
	require.NoError(t, afero.WriteFile(disk, "/conf", []byte("ClusterName=orion\n"), 0o644))
	require.NoError(t, afero.WriteFile(disk, "/dump", []byte("Cluster - orion\nAccount - physics\n"), 0o644))
	imported := func(files ...string) (string, error) {
		var stdout, stderr strings.Builder
		var call command.Call
		call.Stdout.Writer = &stdout
		call.Stderr.Writer = &stderr
		err := run(&call, disk, files)
		return stdout.String(), err
	}
	option, err := imported("/dump")
	require.NoError(t, err)
	assert.Equal(t, "accounts:\n  physics:\n", option)

	for _, files := range [][]string{{"/conf", "/dump"}, {"/dump", "/conf"}} {
		built, err := imported(files...)
		require.NoError(t, err)
		assert.Contains(t, built, "  physics:\n      cluster-name: orion\n")
	}
	_, err = imported("/dump", "/dump")
	require.ErrorContains(t, err, "both files are dumps")
	_, err = imported("/conf", "/conf")
	assert.ErrorContains(t, err, "there is no line such as Cluster")
}
