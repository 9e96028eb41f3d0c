package slurmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const requestTimeout = 15 * time.Second

// inServiceFile holds the relation and the definition with which Slurm last showed the node in
// service. While they stay the same and the node stays well, the unit asks Slurm nothing.
var inServiceFile = stored.File[string]{Path: stored.BootDir + "/in-service.json", Version: 1}

func clientOn(h host.Host) *slurm.Client {
	return slurm.NewClient(h, slurm.WithTimeout(requestTimeout))
}

// standing returns the status of a unit whose slurmd has been set up.
func (w *worker) standing(ctx context.Context, relation *juju.Relation, n node, running bool) error {
	h := w.unit.Host()
	ready := juju.Active("node %s is ready", w.name)
	if n.undefinedGPUs > 0 {
		ready.Message += fmt.Sprintf(", without its GPUs; to define them, add gpu:%d to the Gres of set-node-config", n.undefinedGPUs)
	}
	current := fmt.Sprintf("%s %s %s %s", n.Instance, relation, n.Address, n.Parameters)
	confirmed, err := inServiceFile.Load(h)
	if err != nil {
		return err
	}
	var trouble error
	switch {
	case !running && n.checks.Admitted:
		trouble = daemon.NotRunning(ctx, w.daemon)
	case !running:
		trouble = juju.Waiting("slurmd starts once the health checks pass: %s", n.HealthDetail)
	case confirmed != current:
		trouble = w.inSlurm(ctx, n)
	}
	// Of two blocked statuses the first is shown.
	trouble = errors.Join(trouble, w.unwell(n), w.unconfigured())
	if trouble != nil {
		current = ""
	}
	if n.checks.Undecided != "" && n.checks.Breakdowns.Count > 0 {
		trouble = errors.Join(trouble, juju.Waiting("%s; the node is drained if that happens again", n.checks.Undecided))
	} else if n.checks.Undecided != "" {
		trouble = errors.Join(trouble, juju.Blocked("%s; it decides nothing until that is fixed", n.checks.Undecided))
	}
	return errors.Join(trouble, inServiceFile.Save(h, current), ready)
}

func (w *worker) unwell(n node) error {
	if n.Health != slurmd.Unhealthy {
		return nil
	}
	return daemon.Published(juju.Blocked("unhealthy: %s", n.HealthDetail))
}

func (w *worker) unconfigured() error {
	if w.state.Configured {
		return nil
	}
	return daemon.Published(juju.Blocked("new node: when the machine is ready for jobs, run `juju run %s node-configured`", w.unit.Name()))
}

// inSlurm returns nil if the node is in service as defined, or is new and waits for the operator.
func (w *worker) inSlurm(ctx context.Context, n node) error {
	seen, err := clientOn(w.unit.Host()).Node(ctx, w.name)
	cause, ours := membership.CauseOf(seen.Reason)
	out := seen.OutOfService()
	outdated := seen.RealMemory != number(n.params, "RealMemory") || uint64(seen.CPUs) != settings.CPUs(n.params)
	switch {
	case errors.Is(err, slurm.ErrNoSuchNode):
		return juju.Waiting("waiting for the controller to add node %s", w.name)
	case err != nil:
		return juju.Waiting("waiting for slurmctld: %v", err)
	case outdated, out && cause == membership.CauseChanging && !invalid(seen):
		return juju.Waiting("the new hardware settings apply once the node's jobs have ended")
	case invalid(seen):
		return daemon.Watch(w.refused(n, seen))
	case !w.state.Configured || n.Health == slurmd.Unhealthy:
		return nil
	case out && (!ours || cause == membership.CauseMaintenance):
		return daemon.Watch(juju.Active("node %s is out of service: %s", w.name, slurm.CleanReason(seen.Reason)))
	case out || len(seen.Partitions) == 0:
		return juju.Waiting("waiting for the controller to put node %s into service", w.name)
	}
	return nil
}

func invalid(seen slurm.Node) bool { return seen.Flags.HasAny(slurm.FlagInvalidRegistration) }

// refused looks at the hardware first, since Slurm keeps an earlier drain's reason on such a node.
func (w *worker) refused(n node, seen slurm.Node) juju.Status {
	why := n.excess()
	if _, ours := membership.CauseOf(seen.Reason); why == "" && !ours {
		why = slurm.CleanReason(seen.Reason)
	}
	if why == "" {
		why = "the machine lacks some of " + n.Parameters
	}
	return juju.Blocked("Slurm refuses the node (%s); correct it with set-node-config", why)
}
