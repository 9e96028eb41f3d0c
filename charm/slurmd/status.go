package slurmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// inServiceFile holds the relation and the definition with which Slurm last showed the node in
// service. While they stay the same and the node stays well, the unit asks Slurm nothing.
var inServiceFile = stored.File[string]{Path: stored.BootDir + "/in-service.json", Version: 1}

// nodeStatus returns the status of a unit whose slurmd has been set up.
func (w *worker) nodeStatus(ctx context.Context, relation *juju.Relation, n node, running bool) error {
	h := w.unit.Host()
	ready := juju.Active("node %s is ready", w.name)
	if n.definition.UndefinedGPUs > 0 {
		ready.Message += fmt.Sprintf(", without its GPUs; to define them, add gpu:%d to the Gres of set-node-config", n.definition.UndefinedGPUs)
	}
	current := fmt.Sprintf("%s %s %s %s", n.Instance, relation, n.Address, n.Parameters)
	confirmed, err := inServiceFile.Load(h)
	if err != nil {
		return err
	}
	var trouble error
	switch {
	case !running && !n.checks.Admitted:
		trouble = juju.Waiting("slurmd starts once the health checks pass: %s", n.HealthDetail)
	case !running || confirmed != current:
		trouble = w.awaitService(ctx, n, running)
	default:
		w.note(endJoining(h))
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
