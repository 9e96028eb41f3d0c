package importer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinkIntoAClosedFolderIsPrivate(t *testing.T) {
	s := &site{fs: afero.NewOsFs(), dir: t.TempDir()}
	closed := filepath.Join(s.dir, "closed")
	link := filepath.Join(s.dir, "prolog.sh")
	require.NoError(t, os.Mkdir(closed, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(closed, "prolog.sh"), nil, 0o600))
	require.NoError(t, os.Symlink(filepath.Join(closed, "prolog.sh"), link))
	require.NoError(t, os.Chmod(link, 0o755))
	assert.True(t, s.isPrivate(link))

	require.NoError(t, os.Chmod(closed, 0o755))
	assert.False(t, s.isPrivate(link))
}
