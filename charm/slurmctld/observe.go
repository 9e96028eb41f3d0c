package slurmctld

import (
	"context"
	"errors"
	"sync"

	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// sighting is one reading of slurmctld.
type sighting struct {
	// loaded is set if observed.Known is; slurmErr and daemon are if it is not.
	daemon   service.State
	loaded   slurm.Config
	slurmErr error
	observed membership.Observed
}

var errNotRunning = errors.New("slurmctld is not running")

// sightAhead begins the pass's first reading, so that Slurm and Juju are waited for together.
func (c *controller) sightAhead(ctx context.Context) (wait func()) {
	if !c.host.Concurrent || !config.Daemon(c.host).Managed() {
		return func() {}
	}
	var seen sighting
	var err error
	var group sync.WaitGroup
	group.Go(func() { seen, err = c.sight(ctx) })
	c.ahead = func() (sighting, error) {
		c.askJujuAhead(ctx)
		group.Wait()
		return seen, err
	}
	return group.Wait
}

// askJujuAhead fetches what Juju caches for the rest of the hook. goal-state must wait for Slurm.
// A failure shows when the value is needed.
func (c *controller) askJujuAhead(ctx context.Context) {
	_ = c.unit.State(ctx, &unitState{})
	_, _ = c.unit.Status(ctx)
	c.primaryData(ctx)
	relations, _ := c.unit.Relations(ctx, slurmdEndpoint)
	for _, relation := range relations {
		_, _ = relation.AppData(ctx)
		_, _ = relation.OwnAppData(ctx)
	}
}

func (c *controller) nextSighting(ctx context.Context) (sighting, error) {
	ahead := c.ahead
	if c.ahead = nil; ahead != nil {
		return ahead()
	}
	return c.sight(ctx)
}

// sight uses nothing of Juju's, since it may run beside the rest of the pass.
func (c *controller) sight(ctx context.Context) (s sighting, err error) {
	if s.slurmErr = c.observe(ctx, &s); s.slurmErr != nil {
		err = c.loseSight(ctx, &s, s.slurmErr)
	}
	return s, err
}

// loseSight discards a reading that is not whole, and asks systemd whether the daemon is up.
func (c *controller) loseSight(ctx context.Context, s *sighting, cause error) (err error) {
	s.slurmErr, s.observed = cause, membership.Observed{Defined: s.observed.Defined}
	if s.daemon, err = config.Daemon(c.host).State(ctx); err == nil && !s.daemon.Running() {
		s.slurmErr = errNotRunning
	}
	return err
}

// observe reads Slurm in the order that the planner asks for. Reservations follow if they matter.
func (c *controller) observe(ctx context.Context, s *sighting) (err error) {
	if !config.Written(c.host) {
		return errNotRunning
	}
	if s.loaded, err = c.slurm.Config(ctx); err != nil {
		return err
	}
	o := &s.observed
	o.LayoutID, o.Version, o.Started = config.LoadedLayout(s.loaded), s.loaded.Version, s.loaded.BootTime
	if o.Nodes, err = c.slurm.Nodes(ctx); err != nil {
		return err
	}
	if o.Partitions, err = c.slurm.Partitions(ctx); err != nil {
		return err
	}
	if o.Jobs, err = c.slurm.Jobs(ctx); err != nil {
		return err
	}
	o.Known = true
	return nil
}
