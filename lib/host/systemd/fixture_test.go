package systemd

import (
	"path"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
)

func TestStoredFormat(t *testing.T) {
	file := Service{Name: "slurmd"}.record()
	h := host.Host{FS: afero.NewReadOnlyFs(afero.NewOsFs())}
	file.Path = "testdata/v1/" + path.Base(file.Path)
	got, err := file.Load(h)
	require.NoError(t, err)
	assert.Equal(t, applied{DropIn: "0a", Restart: "0b", Reload: "0c"}, got)
}

func TestUsersTextStaysOneWordOfOneLine(t *testing.T) {
	assert.Equal(t, `"/bin/echo" "a \"b\"\nUser=root" "100%%" "$$HOME"`, Command("/bin/echo", "a \"b\"\nUser=root", "100%", "$HOME"))
	_, err := Service{Name: "web"}.Ensure(t.Context(), Spec{Settings: []string{"Nice=1\nUser=root"}})
	assert.ErrorContains(t, err, "line break")
}
