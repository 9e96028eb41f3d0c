package machinetest

import (
	"context"
	"time"
)

// Clock is a clock on which sleeping takes no real time, for tests that need no Juju model.
type Clock struct {
	Elapsed time.Duration
	// Slept, if set, is called after each sleep.
	Slept func()
}

// Now returns the simulated time.
func (c *Clock) Now() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(c.Elapsed) }

// Sleep moves the clock on.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	c.Elapsed += d
	if c.Slept != nil {
		c.Slept()
	}
	return ctx.Err()
}
