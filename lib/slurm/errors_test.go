package slurm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestOnlyTheLatestTryTellsWhetherSlurmdIsTurnedAway(t *testing.T) {
	const (
		refused = "slurmd: error: _fetch_child: failed to fetch remote configs: Protocol authentication error\n"
		silent  = "slurmd: error: _fetch_child: failed to fetch remote configs: Unable to contact slurm controller (connect failure)\n"
		unknown = "slurmd: fatal: Unable to determine this slurmd's NodeName\n"
		started = "Started slurmd.service - Slurm node daemon.\n"
		failed  = "slurmd.service: Failed with result 'exit-code'.\n"
	)
	for log, want := range map[string]bool{
		"":                                  false,
		silent + failed:                     false,
		refused + failed:                    true,
		started + unknown + failed:          true,
		silent + failed + refused + failed:  true,
		refused + failed + silent + failed:  false,
		unknown + failed + started + failed: false,
	} {
		assert.Equal(t, want, slurm.TurnedAway(log), log)
	}
}

func TestRefusedSignatureIsOneKindOfSilence(t *testing.T) {
	for complaint, want := range map[string]bool{"Protocol authentication error": true, "Socket timed out on send/recv operation": false} {
		runner := host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
			return host.Output{Stderr: []byte("slurm_load_node error: " + complaint), ExitCode: 1}, nil
		})
		_, err := slurm.NewClient(host.Host{Runner: runner}).Node(t.Context(), "n1")
		assert.ErrorIs(t, err, slurm.ErrUnreachable)
		assert.Equal(t, want, errors.Is(err, slurm.ErrNotAuthenticated), complaint)
	}
}
