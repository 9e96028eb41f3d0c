package hold

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
)

func TestLinkNeverReplacesOrRemovesAControllersOwnFile(t *testing.T) {
	root := t.TempDir()
	h := host.Host{FS: afero.NewBasePathFs(afero.NewOsFs(), root)}
	for path, text := range map[string]string{controllerConfPath: "own", clientConfPath: "fetched"} {
		require.NoError(t, h.FS.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, afero.WriteFile(h.FS, path, []byte(text), 0o644))
	}
	read := func() string {
		data, _ := h.ReadFile(controllerConfPath)
		return string(data)
	}
	linkConf(h)
	unlinkConf(h)
	assert.Equal(t, "own", read())

	require.NoError(t, os.Remove(root+controllerConfPath))
	linkConf(h)
	assert.Equal(t, "fetched", read())
}
