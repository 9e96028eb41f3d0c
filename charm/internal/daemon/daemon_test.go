package daemon_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// With nobody on the other side, relation-broken is the first hook and only goal-state says why.
func TestTeardownIsSeenThoughGoalStateFailsAtFirst(t *testing.T) {
	var answers []bool
	code := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		answers = append(answers, daemon.TearingDown(ctx, unit))
		return juju.Result{}, nil
	})
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("a", jujutest.NewCharm(t, code, "name: a\nprovides: {x: {interface: x}}"))
	model.Deploy("b", jujutest.NewCharm(t, nil, "name: b\nrequires: {x: {interface: x}}"), jujutest.WithUnits(0))
	model.Integrate("a", "b")
	model.Settle()

	answers = nil
	model.FailGoalState(`unit "a/1" not found`)
	model.Clock().AfterFunc(3*time.Second, func() { model.FailGoalState("") })
	model.RemoveUnit("a/0")
	model.Advance(time.Minute)
	assert.NotEmpty(t, answers)
	assert.NotContains(t, answers, false)
}

func TestClientsAreGivenEveryController(t *testing.T) {
	servers, err := daemon.ConfServer([]string{"10.0.0.1:6817", "[fd00::2]:6817"})
	assert.NoError(t, err)
	assert.Equal(t, "10.0.0.1:6817,[fd00::2]:6817", servers)
	_, err = daemon.ConfServer([]string{"10.0.0.1:6817", "x:1 -v"})
	assert.ErrorContains(t, err, "not address:port")
	_, err = daemon.ConfServer(slices.Repeat([]string{"a:1"}, 17))
	assert.ErrorContains(t, err, "over the limit of 16")
}

func TestChooseAddress(t *testing.T) {
	dualStack := []string{"node.cloud", "fe80::1", "fd00::7", "10.0.0.7", "10.0.0.8"}
	for _, c := range []struct {
		has        []string
		like, want string
	}{
		{dualStack, "", "10.0.0.7"},
		{dualStack, "10.0.0.8", "10.0.0.8"},
		{dualStack, "10.9.9.9", "10.0.0.7"},
		{dualStack, "fd00::1", "fd00::7"},
		{dualStack[:3], "", "fd00::7"},
	} {
		like, _ := netip.ParseAddr(c.like)
		got, err := daemon.ChooseAddress(juju.Network{IngressAddresses: c.has}, nil, like)
		require.NoError(t, err)
		assert.Equal(t, c.want, got.String(), "%+v", c)
	}
	_, err := daemon.ChooseAddress(juju.Network{IngressAddresses: dualStack[:2]}, nil, netip.Addr{})
	assert.ErrorContains(t, err, "waiting for Juju to give this unit an IP address")
}

func TestRelatedApplicationCannotNameASecretByItsLabel(t *testing.T) {
	var read struct {
		Password string `juju:"password"`
	}
	var readErr error
	code := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		_, err := unit.EnsureSecret(ctx, juju.SecretSpec{Label: "admin"}, juju.Bag{"password": "hunter2"})
		readErr = daemon.ReadSecret(ctx, unit, "the key", "admin", &read)
		return juju.Result{}, err
	})
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("a", jujutest.NewCharm(t, code, "name: a"))
	model.Settle()
	require.Empty(t, model.Failures())
	assert.ErrorContains(t, readErr, juju.ErrNotSecretID.Error())
	assert.Empty(t, read.Password)
}
