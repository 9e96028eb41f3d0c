package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	controllerCharm = "muster-slurmctld"
	computeCharm    = "muster-slurmd"
	// planAction is the one action that every release of the controller has.
	planAction = "plan"
)

// ErrOlderCharm means that the controller's plan lacks something that this plugin relies on.
var ErrOlderCharm = errors.New("the controller's charm is of an earlier release than this plugin; run `juju slurm refresh` first")

// IsOtherRelease reports whether err means that the plugin and the controller's charm are of releases that
// cannot work together. No retry mends that.
func IsOtherRelease(err error) bool {
	return errors.Is(err, ErrOlderCharm) || errors.Is(err, report.ErrNewer)
}

// CheckRelease returns an error only if the controller's plan shows another release. A controller that cannot
// answer passes.
func (c *Cluster) CheckRelease(ctx context.Context) error {
	_, err := c.Observe(ctx, nil)
	if IsOtherRelease(err) {
		return err
	}
	return nil
}

// Observe reads the model and the controller's plan. The plan lists the live jobs of jobsOn.
func (c *Cluster) Observe(ctx context.Context, jobsOn []string) (*Snapshot, error) {
	return c.observe(ctx, Params{Nodes: hostlist.Compress(jobsOn)})
}

// ObserveSlurm is like [Cluster.Observe], but returns [ErrUnavailable] unless Slurm has given its states and jobs.
func (c *Cluster) ObserveSlurm(ctx context.Context, jobsOn []string) (*Snapshot, error) {
	snapshot, err := c.Observe(ctx, jobsOn)
	if err != nil {
		return nil, err
	}
	if snapshot.Plan.SlurmError != "" {
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, snapshot.Plan.SlurmError)
	}
	return snapshot, nil
}

func (c *Cluster) observe(ctx context.Context, params Params) (*Snapshot, error) {
	applications, err := c.applications(ctx)
	if err != nil {
		return nil, err
	}
	controller, err := c.findController(applications)
	if err != nil {
		return nil, err
	}
	task, err := c.askPrimary(ctx, controller, planAction, params)
	if err != nil {
		return nil, err
	}
	plan, err := report.Decode(task.Results["json"])
	if err != nil {
		return nil, err
	}
	if plan.Version < report.Version {
		return nil, ErrOlderCharm
	}
	return NewSnapshot(c.model.Name(), cmp.Or(plan.InControl, c.primary), plan, applications), nil
}

// History runs the action of that name.
func (c *Cluster) History(ctx context.Context, params Params) (history report.History, err error) {
	controller, _, err := c.Units(ctx)
	if err != nil {
		return history, err
	}
	task, err := c.askPrimary(ctx, controller, "history", params)
	if task.refuses("target", "since") {
		return history, errors.New(task.Failure)
	}
	if err != nil {
		return history, err
	}
	if err := json.Unmarshal([]byte(task.Results["json"]), &history); err != nil {
		return history, fmt.Errorf("cannot read the controller's history: %w", err)
	}
	return history, nil
}

// Units returns the controller and the compute applications as Juju's status has them. Read access is enough.
func (c *Cluster) Units(ctx context.Context) (controller Application, compute []Application, err error) {
	applications, err := c.applications(ctx)
	if err != nil {
		return Application{}, nil, err
	}
	controller, err = c.findController(applications)
	compute = slices.DeleteFunc(applications, func(a Application) bool { return a.Charm != computeCharm })
	return controller, compute, err
}

// Targets lists the compute applications and their units. It asks only Juju, so it is quick.
func (c *Cluster) Targets(ctx context.Context) (applications, units []string, err error) {
	all, err := c.model.Applications(ctx)
	for _, application := range all {
		if application.Charm != computeCharm {
			continue
		}
		applications = append(applications, application.Name)
		for _, unit := range application.Units {
			units = append(units, unit.Name)
		}
	}
	return applications, units, err
}

// SetMaintenance records a drain, or its end, and a tag on nodes. Observe must have come first.
func (c *Cluster) SetMaintenance(ctx context.Context, nodes []string, to Maintenance) error {
	if len(nodes) == 0 {
		return nil
	}
	task, err := c.run(ctx, c.primary, "set-maintenance", Params{Nodes: hostlist.Compress(nodes), Maintenance: &to})
	if err == nil && task.Failure != "" {
		return fmt.Errorf("%w: set-maintenance failed on %s: %s", ErrUnavailable, c.primary, task.Failure)
	}
	return err
}

func (c *Cluster) findController(applications []Application) (Application, error) {
	var names []string
	var found []Application
	for _, application := range applications {
		if application.Charm != controllerCharm {
			continue
		}
		names = append(names, application.Name)
		if c.options.Application == "" || c.options.Application == application.Name {
			found = append(found, application)
		}
	}
	slices.Sort(names)
	var problem string
	switch {
	case len(names) == 0:
		problem = "no application runs the charm " + controllerCharm
	case len(found) == 0:
		problem = fmt.Sprintf("--cluster is %q, not one of %s", c.options.Application, strings.Join(names, ", "))
	case len(found) > 1:
		problem = "choose one of " + strings.Join(names, ", ") + " with --cluster"
	case len(found[0].Units) == 0:
		problem = found[0].Name + " has no units"
	default:
		return found[0], nil
	}
	return Application{}, fmt.Errorf("cannot find the cluster in model %s: %s", c.model.Name(), problem)
}
