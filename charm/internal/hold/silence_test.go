package hold

import (
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
)

func TestHoldsWaitForSlurmctldAgainOnceTheOldPrimaryHasGone(t *testing.T) {
	h := host.Host{FS: afero.NewMemMapFs()}
	assert.False(t, ControllersLeave(h))
	require.NoError(t, h.FS.MkdirAll("/unit/charm", 0o755))
	require.NoError(t, noSuccessorFile.Save(h, "/unit/charm"))
	assert.True(t, ControllersLeave(h))
	require.NoError(t, h.FS.RemoveAll("/unit"))
	assert.False(t, ControllersLeave(h))
}
