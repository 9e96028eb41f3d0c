package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// Backoff is a series of growing pauses.
type Backoff struct {
	First, Max time.Duration
	// Factor is how much longer each pause is than the previous one.
	Factor float64

	previous time.Duration
}

// Reset starts the series again.
func (b *Backoff) Reset() { b.previous = 0 }

func (b *Backoff) next(time.Duration) time.Duration {
	grown := time.Duration(float64(b.previous) * b.Factor)
	b.previous = min(max(grown, b.First), b.Max)
	return b.previous
}

// Poll calls check until it returns true or an error. It returns [ErrTimeout] once the cluster's timeout has run out.
func (c *Cluster) Poll(ctx context.Context, pauses *Backoff, check func() (bool, error)) error {
	_, err := host.Poll{Backoff: pauses.next, Timeout: host.Forever}.Until(ctx, c, check)
	return err
}

// PollEvery is like [Cluster.Poll], with pauses of one length.
func (c *Cluster) PollEvery(ctx context.Context, interval time.Duration, check func() (bool, error)) error {
	return c.Poll(ctx, &Backoff{First: interval, Max: interval}, check)
}

// retry makes a call again for as long as Juju is disconnected, up to reconnectTimeout.
func retry[T any](ctx context.Context, c *Cluster, call func() (T, error)) (T, error) {
	var value T
	var disconnectedAt time.Time
	err := c.Poll(ctx, &Backoff{First: time.Second, Max: 15 * time.Second, Factor: 2}, func() (bool, error) {
		err := ctx.Err()
		if err != nil {
			return false, err
		}
		value, err = call()
		switch {
		case err != nil && ctx.Err() != nil:
			return false, ctx.Err()
		case err == nil:
			if !disconnectedAt.IsZero() {
				c.options.Notify("Connected again.")
			}
			return true, nil
		case !errors.Is(err, ErrDisconnected):
			return false, err
		case disconnectedAt.IsZero():
			disconnectedAt = c.Now()
			c.options.Notify("Lost the connection to Juju; trying again.")
		case c.Now().Sub(disconnectedAt) >= reconnectTimeout:
			return false, fmt.Errorf("cannot reconnect after %.0f minutes: %w", reconnectTimeout.Minutes(), err)
		}
		return false, nil
	})
	return value, err
}

// retryVoid is [retry] for a call that returns only an error.
func retryVoid(ctx context.Context, c *Cluster, call func() error) error {
	_, err := retry(ctx, c, func() (struct{}, error) { return struct{}{}, call() })
	return err
}
