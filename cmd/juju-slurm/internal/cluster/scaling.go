package cluster

import (
	"context"
	"slices"
)

// PoolApplication has a unit on each machine of a pool, since Juju removes a machine with its last unit.
const PoolApplication = "muster-pool"

// ObserveDemand is like [Cluster.Observe], and its plan has an application's demand.
func (c *Cluster) ObserveDemand(ctx context.Context, application string) (*Snapshot, error) {
	return c.observe(ctx, Params{Demand: application})
}

// SetScaling runs the action of that name, and returns the autoscaler that holds the lease.
func (c *Cluster) SetScaling(ctx context.Context, params ScalingParams) (holder string, err error) {
	controller, _, err := c.Units(ctx)
	if err != nil {
		return "", err
	}
	task, err := c.askPrimary(ctx, controller, "set-scaling", Params{Scaling: &params})
	return task.Results["holder"], err
}

// AddUnits is never tried twice: after [ErrDisconnected] the units may exist.
func (c *Cluster) AddUnits(ctx context.Context, application string, count int, machines []string) ([]string, error) {
	return c.model.AddUnits(ctx, application, count, machines)
}

// Machines returns the model's machines by their ids.
func (c *Cluster) Machines(ctx context.Context) (map[string]Machine, error) {
	listed, err := retry(ctx, c, func() ([]Machine, error) { return c.model.Machines(ctx) })
	machines := map[string]Machine{}
	for _, machine := range listed {
		machines[machine.ID] = machine
	}
	return machines, err
}

// ForceRemoveMachine ends a machine with whatever runs on it.
func (c *Cluster) ForceRemoveMachine(ctx context.Context, id string) error {
	return retryVoid(ctx, c, func() error { return c.model.ForceRemoveMachine(ctx, id) })
}

// Option returns the value of an application's option.
func (c *Cluster) Option(ctx context.Context, application, name string) (string, error) {
	return retry(ctx, c, func() (string, error) { return c.model.Option(ctx, application, name) })
}

// KeepMachines puts a unit of [PoolApplication] on each machine, with the base of the application like.
func (c *Cluster) KeepMachines(ctx context.Context, machines []string, like string) error {
	applications, err := c.applications(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(applications, func(a Application) bool { return a.Name == PoolApplication }) {
		if err := c.model.DeployIdle(ctx, PoolApplication, like); err != nil {
			return err
		}
	}
	_, err = c.model.AddUnits(ctx, PoolApplication, len(machines), machines)
	return err
}
