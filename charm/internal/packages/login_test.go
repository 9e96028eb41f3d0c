package packages_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/packages"
)

const (
	loginPath   = "/etc/apt/auth.conf.d/muster-slurmd.conf"
	privateLine = "deb https://alice:hunter2@apt.example.org/slurm noble main"
	publicLine  = "deb https://apt.example.org/slurm noble main"
)

// filesWith gives the mode of each file that holds a text.
func (r *rig) filesWith(t *testing.T, text string) map[string]fs.FileMode {
	found := map[string]fs.FileMode{}
	require.NoError(t, afero.Walk(r.FS, "/", func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.Contains(r.read(path), text) {
			found[path] = info.Mode().Perm()
		}
		return err
	}))
	return found
}

func TestOnlyRootCanReadThePasswordUntilItIsForgotten(t *testing.T) {
	r := newRig()
	_, err := r.ensure(privateLine)
	require.NoError(t, err)
	assert.Equal(t, publicLine+"\n", r.read(listPath))
	assert.Equal(t, map[string]fs.FileMode{loginPath: 0o600, "/var/lib/muster/packages-slurmd.json": 0o600}, r.filesWith(t, "hunter2"))
	assert.NotContains(t, strings.Join(r.ran, "\n"), "hunter2")

	require.NoError(t, packages.Slurmd.ForgetPassword(r.host))
	assert.Empty(t, r.filesWith(t, "hunter2"))
	assert.Empty(t, r.read(listPath), "apt could no longer read the repository")
}

func TestLoginsAsAptReadsThem(t *testing.T) {
	for line, want := range map[string]string{
		privateLine: "machine https://apt.example.org/slurm/ login alice password hunter2\n",
		"deb [arch=amd64] http://a%40b:p@s:s%2F%zz@apt:8080/ ./": "machine http://apt:8080/ login a@b password p@s:s/%zz\n",
		"deb https://token@apt.example.org ./":                   "machine https://apt.example.org/ login token\n",
		"deb https://apt.example.org:8443/@site/slurm ./":        "",
	} {
		r := newRig()
		_, err := r.ensure(line)
		require.NoError(t, err)
		assert.Equal(t, want, r.read(loginPath), line)
	}
}

func TestALoginThatAptCannotUseIsRefusedUnquoted(t *testing.T) {
	for password, want := range map[string]string{"hunter2%20x": "has a space", "hunter2%0Amachine": "has a space", "hunter2/x": "write it as %2F"} {
		r := newRig()
		_, err := r.ensure("deb https://alice:" + password + "@apt.example.org ./")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Empty(t, r.filesWith(t, "hunter2"))
	}
}

func TestAPasswordInTheListIsMovedOut(t *testing.T) {
	r := newRig()
	_, err := r.ensure(privateLine)
	require.NoError(t, err)
	require.NoError(t, r.FS.Remove(loginPath))
	require.NoError(t, afero.WriteFile(r.FS, listPath, []byte(privateLine+"\n"), 0o644))
	assert.False(t, packages.Slurmd.UpToDate(r.host, privateLine))

	_, err = r.ensure(privateLine)
	require.NoError(t, err)
	assert.Equal(t, publicLine+"\n", r.read(listPath))
	assert.Contains(t, r.read(loginPath), "hunter2")
}

func TestAPasswordGoesWithItsSource(t *testing.T) {
	r := newRig()
	_, err := r.ensure(privateLine)
	require.NoError(t, err)
	_, err = r.ensure(debLine)
	require.NoError(t, err)
	assert.Empty(t, r.filesWith(t, "hunter2"))

	r.fail = func(string) string { return "E: 401 Unauthorized\n" }
	_, err = r.ensure(privateLine)
	require.ErrorContains(t, err, "401")
	assert.Empty(t, r.filesWith(t, "hunter2"))
}
