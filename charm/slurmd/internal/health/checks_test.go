package health

import (
	"context"
	"slices"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

// fanCheck is a check that nothing else in the package knows of.
type fanCheck struct{ result *finding }

func (fanCheck) name() string { return "fan" }
func (fanCheck) gates() bool  { return true }

func (c fanCheck) run(context.Context, *round) (finding, error) { return *c.result, nil }

func TestANewCheckNeedsOnlyAPlaceInTheList(t *testing.T) {
	var fan finding
	builtIn := checks
	checks = append(slices.Clone(checks), fanCheck{&fan})
	t.Cleanup(func() { checks = builtIn })

	m := machinetest.New(afero.NewMemMapFs(), "n1")
	h := host.Host{FS: m.FS, Runner: m.Runner(nil), Clock: &machinetest.Clock{}}
	require.NoError(t, Configure(h, Settings{}, Node{Name: "n1"}))
	afterRound := func(result finding) State {
		fan = result
		report, err := Check(t.Context(), h)
		require.NoError(t, err)
		state, err := stateFile.Load(h)
		require.NoError(t, err)
		assert.Equal(t, state.Verdict() == slurmd.Healthy, report.ActionResult().Healthy)
		return state
	}

	state := afterRound(found(failed, "the fan has stopped"))
	assert.Equal(t, slurmd.Unhealthy, state.Verdict())
	assert.Equal(t, "the fan has stopped", state.Detail())
	assert.True(t, GateClosed(h))

	state = afterRound(found(unknown, "no sensor"))
	assert.Equal(t, "the fan has stopped", state.Detail())

	state = afterRound(found(passed, "the fan turns"))
	assert.Equal(t, slurmd.Healthy, state.Verdict())
	assert.NoError(t, Gate(t.Context(), h))
}
