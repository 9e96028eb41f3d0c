// Package slurmctld is the controller charm. Each pass observes Juju and Slurm, has package
// membership plan, and applies the plan.
package slurmctld

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

const (
	peerEndpoint     = "slurmctld-peer"
	slurmdEndpoint   = "slurmd"
	sackdEndpoint    = "sackd"
	slurmdbdEndpoint = "slurmdbd"

	// soon is when to look again while something is pending.
	soon = 10 * time.Second
)

// Config is the charm's options.
type Config struct {
	ClusterName         string `juju:"cluster-name"`
	DefaultPartition    string `juju:"default-partition"`
	SlurmConfParameters string `juju:"slurm-conf-parameters"`
	CgroupParameters    string `juju:"cgroup-parameters"`
	HealthCheckInterval int    `juju:"health-check-interval"`
	StrandedJobRetries  int    `juju:"stranded-job-retries"`
	PackageSource       string `juju:"package-source"`
}

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("plan", plan).ReadOnly(),
		juju.NewAction("show-current-config", showCurrentConfig).ReadOnly(),
		juju.NewAction("drain", drain),
		juju.NewAction("resume", resume),
		juju.NewAction("set-node-state", setNodeState),
		juju.NewAction("set-maintenance", setMaintenance),
		juju.NewAction("evict", evict),
		juju.NewAction("rotate-auth-key", rotateAuthKey),
		juju.NewAction("promote", promote),
	}
}

// Reconcile turns every failure into a status, so that no outside cause fails a hook.
func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	c := newController(unit)
	if leaving, _ := unit.TearingDown(ctx); leaving {
		return juju.Result{Status: c.retire(ctx)}, ctx.Err()
	}
	s, err := c.pass(ctx)
	c.noteError(err)
	result := juju.Result{Status: c.status(s), Coalesce: true}
	switch {
	case err != nil || c.pending:
		result.RequeueAfter = soon
	case s != nil:
		result.RequeueAfter = s.plan.LookAgain
	}
	return result, ctx.Err()
}

// pass returns the last survey that it made, and none on a unit that stands by.
func (c *controller) pass(ctx context.Context) (s *survey, err error) {
	if err := c.install(ctx); err != nil {
		return nil, err
	}
	wait := c.sightAhead(ctx)
	defer wait()
	if err := c.findPrimary(ctx); err != nil {
		return nil, err
	}
	if err := c.readKeys(ctx); err != nil {
		return nil, err
	}
	if c.isPrimary() {
		s, err = c.converge(ctx)
		c.noteError(c.announce(ctx, s))
	} else {
		c.note(c.standbyStatus(ctx))
	}
	if c.leader {
		c.noteError(c.publish(ctx))
	}
	c.noteError(c.advanceRotation(ctx))
	return s, err
}
