package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	// reconnectTimeout outlasts a restart of the Juju controller.
	reconnectTimeout = 5 * time.Minute
	// statusAttempts allows for Juju's status failing when something vanishes while it is read.
	statusAttempts = 5
)

// ErrTimeout is returned by any wait once the cluster's timeout has run out.
var ErrTimeout = errors.New("timed out")

// Options adjust a Cluster.
type Options struct {
	// Application names the controller application, in a model that has several.
	Application string
	// Notify is told when a call has to wait, as for a dropped connection.
	Notify func(message string)
}

// Cluster is one Muster controller and its nodes. A call is made again after a dropped
// connection, so every action and script must be safe to run twice.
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

// Name returns the name of the model.
func (c *Cluster) Name() string { return c.model.Name() }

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
	return retryVoid(ctx, c, func() error { return c.model.CheckAdmin(ctx, unit) })
}

// Task returns where a task stands.
func (c *Cluster) Task(ctx context.Context, id string) (Task, error) {
	return retry(ctx, c, func() (Task, error) { return c.model.Task(ctx, id) })
}

// CancelTask takes a task out of its unit's queue, or ends it.
func (c *Cluster) CancelTask(ctx context.Context, id string) error {
	return retryVoid(ctx, c, func() error { return c.model.CancelTask(ctx, id) })
}

// RemoveUnits asks Juju to remove units.
func (c *Cluster) RemoveUnits(ctx context.Context, units []string) error {
	return retryVoid(ctx, c, func() error { return c.model.RemoveUnits(ctx, units) })
}

func (c *Cluster) applications(ctx context.Context) ([]Application, error) {
	var applications []Application
	var readErr error
	_, err := host.Poll{Interval: time.Second, Attempts: statusAttempts}.Until(ctx, c, func() (bool, error) {
		applications, readErr = retry(ctx, c, func() ([]Application, error) { return c.model.Applications(ctx) })
		if errors.Is(readErr, ErrDisconnected) {
			return false, readErr
		}
		return readErr == nil, nil
	})
	if err != nil {
		return nil, err
	}
	return applications, readErr
}

// Describe returns the whole model as a bundle.
func (c *Cluster) Describe(ctx context.Context) (bundle.Bundle, error) {
	return retry(ctx, c, func() (bundle.Bundle, error) { return c.model.Describe(ctx) })
}
