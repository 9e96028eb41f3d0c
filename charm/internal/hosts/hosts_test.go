package hosts

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

const site = "127.0.0.1 localhost\r\n10.9.9.9 Gate.example GATE # the site's own\n"

type list = []slurmd.SubmitHost

var (
	login = slurmd.SubmitHost{Name: "login1", Address: "10.0.0.5"}
	inDNS = slurmd.SubmitHost{Name: "known", Address: "fd00::6"}
	head  = slurmd.SubmitHost{Name: "head", Address: "10.0.0.2"}
)

// testMachine is called head, and its resolver knows that name and "known".
type testMachine struct {
	host.Host
	t       *testing.T
	lookups int
}

func newMachine(t *testing.T, hostsFile string) *testMachine {
	m := &testMachine{t: t, Host: host.Host{FS: afero.NewMemMapFs(), Clock: &machinetest.Clock{}}}
	machinetest.New(m.FS, head.Name)
	require.NoError(t, m.Clock.Sleep(t.Context(), time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC).Sub(m.Clock.Now())))
	require.NoError(t, afero.WriteFile(m.FS, Path, []byte(hostsFile), 0o644))
	m.Runner = host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		m.lookups++
		if name := cmd.Args[1]; name == inDNS.Name || name == head.Name {
			return host.Output{}, nil
		}
		return host.Output{ExitCode: 2}, nil
	})
	return m
}

func (m *testMachine) ensure(policy Policy, wanted ...slurmd.SubmitHost) string {
	require.NoError(m.t, Ensure(m.t.Context(), m.Host, wanted, policy))
	data, err := m.ReadFile(Path)
	require.NoError(m.t, err)
	return string(data)
}

func block(lines string) string { return blockBegins + "\n" + lines + blockEnds + "\n" }

func TestControllerListsEveryHostButItself(t *testing.T) {
	m := newMachine(t, site)
	assert.Equal(t, site+block("# resolved elsewhere: 10.0.0.2 head\nfd00::6 known\n10.0.0.5 login1\n"), m.ensure(Always, login, inDNS, head))
}

func TestNodeListsOnlyWhatItCannotResolveAndAsksOnce(t *testing.T) {
	m := newMachine(t, site)
	for range 3 {
		assert.Equal(t, site+block("# resolved elsewhere: fd00::6 known\n10.0.0.5 login1\n"), m.ensure(IfUnknown, login, inDNS))
	}
	assert.Equal(t, 2, m.lookups)
}

func TestBadHostsAndTheSitesOwnArePassedOver(t *testing.T) {
	m := newMachine(t, site)
	assert.Equal(t, site, m.ensure(Always, list{
		{Name: "gate", Address: "10.0.0.1"}, {Name: "LocalHost", Address: "10.0.0.1"}, {Name: "archive.ubuntu.com", Address: "10.0.0.1"},
		{Name: "a\n10.0.0.1 b", Address: "10.0.0.1"}, {Name: "a", Address: "b"}, {Name: "a", Address: "fe80::1%x\ny"}, {},
	}...))
}

func TestHostStaysListedForAMonthAfterItHasLeft(t *testing.T) {
	m := newMachine(t, site)
	m.ensure(Always, login)
	assert.Equal(t, site+block("10.0.0.5 login1 # left 2030-01-02\n"), m.ensure(Always))
	require.NoError(t, m.Clock.Sleep(t.Context(), retention-time.Hour))
	assert.Contains(t, m.ensure(Always), "login1")
	require.NoError(t, m.Clock.Sleep(t.Context(), time.Hour))
	assert.Equal(t, site, m.ensure(Always))
}

func TestNewHostTakesTheNameOrAddressOfOneThatHasLeft(t *testing.T) {
	m := newMachine(t, site)
	m.ensure(Always, login)
	assert.Equal(t, site+block("10.0.0.7 login1\n"), m.ensure(Always, slurmd.SubmitHost{Name: "login1", Address: "10.0.0.7"}))
	assert.Equal(t, site+block("10.0.0.7 login2\n"), m.ensure(Always, slurmd.SubmitHost{Name: "login2", Address: "10.0.0.7"}))
}

func TestSitesLinesSurviveWhereverTheyAre(t *testing.T) {
	const later = "10.8.8.8 later\n"
	for before, want := range map[string]string{
		"127.0.0.1 localhost":                   "127.0.0.1 localhost\n",
		site + block("10.0.0.1 old\n") + later:  site + later,
		site + blockBegins + "\n" + later + "#": site + later + "#",
	} {
		m := newMachine(t, before)
		assert.Contains(t, m.ensure(Always, login), "\n10.0.0.5 login1\n")
		require.NoError(t, Remove(m.Host))
		assert.Equal(t, want, m.ensure(Always))
	}
}

func TestStoredFormat(t *testing.T) {
	data, err := os.ReadFile("testdata/hosts")
	require.NoError(t, err)
	assert.Equal(t, map[string]entry{
		"head":   {address: "10.0.0.2", resolved: true},
		"login1": {address: "10.0.0.5"},
		"login2": {address: "fd00::6", left: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)},
	}, parse(string(data)).entries)
}
