package host_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
)

// steppingClock moves only when something sleeps on it.
type steppingClock struct{ elapsed time.Duration }

func (c *steppingClock) Now() time.Time { return time.Unix(0, 0).Add(c.elapsed) }

func (c *steppingClock) Sleep(ctx context.Context, d time.Duration) error {
	c.elapsed += d
	return ctx.Err()
}

func TestPollChecksUntilItsLimit(t *testing.T) {
	doubling := func(waited time.Duration) time.Duration { return max(waited, 1) }
	for name, test := range map[string]struct {
		poll host.Poll
		want []time.Duration
	}{
		"timeout":  {host.Poll{Interval: 2, Timeout: 5}, []time.Duration{0, 2, 4, 5}},
		"no time":  {host.Poll{Interval: 2}, []time.Duration{0}},
		"attempts": {host.Poll{Interval: 2, Attempts: 3}, []time.Duration{0, 2, 4}},
		"backoff":  {host.Poll{Backoff: doubling, Timeout: 8}, []time.Duration{0, 1, 2, 4, 8}},
	} {
		clock := new(steppingClock)
		var checks []time.Duration
		met, err := test.poll.Until(t.Context(), clock, func() (bool, error) {
			checks = append(checks, clock.elapsed)
			return false, nil
		})
		require.NoError(t, err, name)
		assert.False(t, met, name)
		assert.Equal(t, test.want, checks, name)
	}
}

func TestPollEndsAtSuccessFailureOrCancellation(t *testing.T) {
	poll := host.Poll{Interval: time.Hour, Timeout: host.Forever}
	clock := new(steppingClock)
	met, err := poll.Until(t.Context(), clock, func() (bool, error) { return clock.elapsed == 3*time.Hour, nil })
	require.NoError(t, err)
	assert.True(t, met)

	met, err = poll.Until(t.Context(), clock, func() (bool, error) { return true, errors.ErrUnsupported })
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.False(t, met)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = poll.Until(ctx, clock, func() (bool, error) { return false, nil })
	assert.ErrorIs(t, err, context.Canceled)
}
