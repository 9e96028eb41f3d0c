// Package autoscaler makes an application's units follow the queue. Package scale decides, and this one observes
// and applies. It knows no command line and no terminal, so that a service can run it too.
package autoscaler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/scale"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/typed"
)

// Spec is how one application is to follow the queue.
type Spec struct {
	Application string
	scale.Bounds
	// Pool lists the machines to use. Without one, Juju makes a machine for each unit.
	Pool []string
	// Interval is the time between two rounds, and StartTimeout how long a unit may take to enter service.
	Interval, StartTimeout time.Duration
	// Once stops after one round. DryRun does too, and changes nothing.
	Once, DryRun bool
}

// Autoscaler reads everything afresh in each round, so it can be stopped at any moment.
type Autoscaler struct {
	Spec
	cluster *cluster.Cluster
	log     func(message string)
	// holder is its name when it asks the controller for the application's lease.
	holder string
	// announced is set once the controller has been told of Max.
	announced bool
	// loggedLastRound is nil during the first round.
	loggedLastRound, loggedThisRound map[string]bool
}

// New returns an autoscaler that gives each decision, with its reason, to log.
func New(c *cluster.Cluster, spec Spec, log func(message string)) *Autoscaler {
	spec.Application = normalise(spec.Application)
	return &Autoscaler{Spec: spec, cluster: c, log: log, holder: rand.Text()}
}

// fatalError ends an autoscaler, where any other failure only ends one round.
type fatalError struct{ error }

func isFatal(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	return fatal || cluster.IsOtherRelease(err)
}

// Run adds and removes units until the context ends.
func (a *Autoscaler) Run(ctx context.Context) error {
	if err := a.checkApplication(ctx); err != nil {
		return err
	}
	refusal, err := a.refusal(ctx)
	if err != nil {
		return err
	}
	if refusal != "" {
		return fmt.Errorf("cannot scale %s: %s", a.Application, refusal)
	}
	return a.cluster.PollEvery(ctx, a.Interval, func() (finished bool, err error) {
		a.loggedLastRound = a.loggedThisRound
		a.loggedThisRound = map[string]bool{}
		err = a.round(ctx)
		if a.Once || a.DryRun || ctx.Err() != nil || isFatal(err) || errors.Is(err, cluster.ErrReadOnly) {
			return true, err
		}
		if err != nil {
			a.logOnce("Doing nothing: %v", err)
		}
		return false, nil
	})
}

// TurnOff has the controller stop accepting jobs for nodes that do not exist, which ends any autoscaler of the application.
func (a *Autoscaler) TurnOff(ctx context.Context) error {
	err := a.checkApplication(ctx)
	if err != nil || a.DryRun {
		return err
	}
	_, err = a.cluster.SetScaling(ctx, cluster.ScalingParams{Application: a.Application})
	if err != nil {
		return err
	}
	a.log(a.Application + " no longer scales with the queue. Its units stay as they are.")
	return nil
}

func (a *Autoscaler) checkApplication(ctx context.Context) error {
	controller, compute, err := a.cluster.Units(ctx)
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(compute, func(app cluster.Application) bool { return app.Name == a.Application }):
		return fmt.Errorf("cannot find the compute application %.64q; see `juju status`", a.Application)
	case !slices.Contains(controller.Related["slurmd"], a.Application):
		return fmt.Errorf("%s is not in the cluster; run `juju integrate %s %[1]s`", a.Application, controller.Name)
	}
	return nil
}

// refusal says why a new node would not enter service, or is "". Removing nodes would then leave the queue with none.
func (a *Autoscaler) refusal(ctx context.Context) (string, error) {
	state, err := a.cluster.Option(ctx, a.Application, "default-node-state")
	if err != nil || normalise(state) == "idle" {
		return "", err
	}
	return fmt.Sprintf("each new node would wait for the node-configured action; run `juju config %s default-node-state=idle`", a.Application), nil
}

// normalise reads a word as people type it.
func normalise(word string) string { return strings.ToLower(typed.Trim(word)) }

// logOnce logs a message, unless this round or the last has logged the same.
func (a *Autoscaler) logOnce(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !a.loggedLastRound[message] && !a.loggedThisRound[message] {
		a.log(message)
	}
	a.loggedThisRound[message] = true
}

// round asks for the lease only if there is something to change or to record.
func (a *Autoscaler) round(ctx context.Context) error {
	if !a.announced && !a.DryRun {
		if err := a.announce(ctx); err != nil {
			return err
		}
	}
	seen, err := a.observe(ctx)
	if err != nil {
		return err
	}
	if a.DryRun || !seen.changesModel() {
		a.describe(seen)
	}
	if a.DryRun || !seen.changesModel() && seen.memoryIsStored {
		return nil
	}
	return a.applyUnderLease(ctx)
}

// announce tells the controller of Max, which makes the partitions accept jobs for nodes that do not exist yet.
// It reads a plan first, since an autoscaler that cannot read the plan would never add those nodes.
func (a *Autoscaler) announce(ctx context.Context) error {
	if _, err := a.cluster.Observe(ctx, nil); err != nil {
		return err
	}
	if _, err := a.cluster.SetScaling(ctx, cluster.ScalingParams{Application: a.Application, Max: a.Max}); err != nil {
		return err
	}
	a.announced = true
	return nil
}

// applyUnderLease takes the lease and then observes again, since another autoscaler may have done the work.
func (a *Autoscaler) applyUnderLease(ctx context.Context) error {
	asked := a.cluster.Now()
	lease := cluster.ScalingParams{Application: a.Application, Max: a.Max, Holder: a.holder}
	holder, err := a.cluster.SetScaling(ctx, lease)
	if err != nil {
		return err
	}
	if holder != a.holder {
		a.logOnce("Waiting for another autoscaler of %s to end its turn", a.Application)
		return nil
	}
	seen, err := a.observe(ctx)
	if err == nil {
		err = a.apply(ctx, seen, asked.Add(report.Lease/2))
		lease.Memory = seen.encodedMemory()
	}
	// Units whose request was cut short may yet appear, so the lease must run out by itself.
	if errors.Is(err, cluster.ErrDisconnected) || ctx.Err() != nil || isFatal(err) {
		return err
	}
	lease.Release = true
	_, releaseErr := a.cluster.SetScaling(ctx, lease)
	return errors.Join(err, releaseErr)
}
