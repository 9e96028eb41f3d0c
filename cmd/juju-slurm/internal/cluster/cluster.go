package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	// reconnectFor outlasts a restart of the Juju controller.
	reconnectFor = 5 * time.Minute
	maxBackoff   = 15 * time.Second
	// statusAttempts allows for Juju's status failing when something vanishes while it is read.
	statusAttempts = 5
)

// ErrTimeout is returned by any wait once the cluster's timeout has run out.
var ErrTimeout = errors.New("timed out")

// Options adjust a Cluster.
type Options struct {
	// Application names the controller application, in a model that has several.
	Application string
	// Notify is told of trouble that is being waited out.
	Notify func(message string)
}

// Cluster is one Muster controller and its nodes. Its calls outlast a dropped connection by being
// made again, so every action and script that they carry must be safe to run twice.
type Cluster struct {
	model    Model
	clock    host.Clock
	options  Options
	primary  string
	deadline time.Time
}

// New returns the cluster in a model.
func New(model Model, clock host.Clock, options Options) *Cluster {
	return &Cluster{model: model, clock: clock, options: options}
}

// Now returns the time on the client.
func (c *Cluster) Now() time.Time { return c.clock.Now() }

// SetTimeout limits all waits from now on. Zero is no limit.
func (c *Cluster) SetTimeout(d time.Duration) {
	if d > 0 {
		c.deadline = c.Now().Add(d)
	}
}

// Sleep waits for d, but not past the timeout.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	if !c.deadline.IsZero() {
		left := c.deadline.Sub(c.Now())
		if left <= 0 {
			return ErrTimeout
		}
		d = min(d, left)
	}
	return c.clock.Sleep(ctx, d)
}

// StartAction queues an action.
func (c *Cluster) StartAction(ctx context.Context, unit, action string, params Params) (string, error) {
	return retry(ctx, c, func() (string, error) { return c.model.StartAction(ctx, unit, action, params) })
}

// StartCommand queues a shell script, to run as root.
func (c *Cluster) StartCommand(ctx context.Context, unit, script string, timeout time.Duration) (string, error) {
	return retry(ctx, c, func() (string, error) { return c.model.StartCommand(ctx, unit, script, timeout) })
}

// CheckAdmin returns [ErrNotAdmin] if StartCommand would be refused. Observe must have come first.
func (c *Cluster) CheckAdmin(ctx context.Context) error { return c.CheckAdminOn(ctx, c.primary) }

// CheckAdminOn is like [Cluster.CheckAdmin], and tries a unit of the caller's choice.
func (c *Cluster) CheckAdminOn(ctx context.Context, unit string) error {
	_, err := retry(ctx, c, func() (struct{}, error) { return struct{}{}, c.model.CheckAdmin(ctx, unit) })
	return err
}

// Task returns where a task stands.
func (c *Cluster) Task(ctx context.Context, id string) (Task, error) {
	return retry(ctx, c, func() (Task, error) { return c.model.Task(ctx, id) })
}

// CancelTask takes a task out of its unit's queue, or ends it.
func (c *Cluster) CancelTask(ctx context.Context, id string) error {
	_, err := retry(ctx, c, func() (struct{}, error) { return struct{}{}, c.model.CancelTask(ctx, id) })
	return err
}

// RemoveUnits asks Juju to remove units.
func (c *Cluster) RemoveUnits(ctx context.Context, units []string) error {
	_, err := retry(ctx, c, func() (struct{}, error) { return struct{}{}, c.model.RemoveUnits(ctx, units) })
	return err
}

func (c *Cluster) applications(ctx context.Context) ([]Application, error) {
	for attempt := 1; ; attempt++ {
		applications, err := retry(ctx, c, func() ([]Application, error) { return c.model.Applications(ctx) })
		if err == nil || attempt == statusAttempts || errors.Is(err, ErrDisconnected) {
			return applications, err
		}
		if err := c.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func retry[T any](ctx context.Context, c *Cluster, call func() (T, error)) (T, error) {
	var since time.Time
	for pause := time.Second; ; pause = min(2*pause, maxBackoff) {
		var value T
		if err := ctx.Err(); err != nil {
			return value, err
		}
		value, err := call()
		switch {
		case err != nil && ctx.Err() != nil:
			return value, ctx.Err()
		case !errors.Is(err, ErrDisconnected):
			if err == nil && !since.IsZero() {
				c.options.Notify("Connected again.")
			}
			return value, err
		case since.IsZero():
			since = c.Now()
			c.options.Notify("Lost the connection to Juju; trying again.")
		case c.Now().Sub(since) >= reconnectFor:
			return value, fmt.Errorf("cannot reconnect after %.0f minutes: %w", reconnectFor.Minutes(), err)
		}
		if err := c.Sleep(ctx, pause); err != nil {
			return value, err
		}
	}
}
