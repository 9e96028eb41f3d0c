package step

import (
	"context"
	"log/slog"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Env is what a step works with.
type Env struct {
	Unit   *juju.Unit
	Host   host.Host
	Slurm  *slurm.Client
	Daemon systemd.Service
	// Store is the state that the pass has read. Its writes fail once another unit is in control.
	Store state.Store

	outcome      Outcome
	changedSlurm bool
}

// Outcome is what became of a [Plan].
type Outcome struct {
	// Err is the failure that ended the steps. Problems holds the failures that did not.
	Err      error
	Problems []error
	// Again is set if there is something new to observe, and so another pass follows.
	Again bool
	// Stale is set if a step was left out, because Slurm had changed since the pass read it.
	Stale bool
}

// Note keeps a failure for the status, without ending the pass. It ignores nil.
func (e *Env) Note(err error) {
	if err != nil {
		e.outcome.Problems = append(e.outcome.Problems, err)
	}
}

// Warn logs a failure that needs no status. It ignores nil.
func (e *Env) Warn(message string, err error) {
	if err != nil {
		e.Unit.Log().Warn(message, "cause", err)
	}
}

// ChangedSlurm asks for another pass, to see what the step has done.
func (e *Env) ChangedSlurm() { e.changedSlurm = true }

// FoundStale asks for a pass soon, since a step has found that Slurm is no longer as it was read.
func (e *Env) FoundStale() { e.outcome.Stale = true }

// Apply takes a plan's steps, and logs each with its reason.
func Apply(ctx context.Context, unit *juju.Unit, at state.Location, plan Plan) Outcome {
	h := unit.Host()
	env := &Env{Unit: unit, Host: h, Slurm: slurm.NewClient(h), Daemon: state.Slurmctld(h), Store: state.Open(h, at)}
	log := stepLog{log: unit.Log()}
	defer log.flush(ctx)

	for _, step := range plan.Steps {
		log.add(ctx, step.Describe())
		env.outcome.Err = step.Do(ctx, env)
		if env.outcome.Err != nil {
			break
		}
	}
	env.outcome.Again = env.outcome.Err == nil && (plan.Again || env.changedSlurm)
	if env.outcome.Again {
		return env.outcome
	}
	for _, step := range plan.Final {
		log.add(ctx, step.Describe())
		env.Note(step.Do(ctx, env))
	}
	return env.outcome
}

// stepLog puts a pass's routine steps in one debug record, since each record is a call to Juju.
type stepLog struct {
	log     *slog.Logger
	routine []string
}

func (l *stepLog) add(ctx context.Context, step Description) {
	if step.Routine {
		l.routine = append(l.routine, step.String())
		return
	}
	l.log.InfoContext(ctx, step.What, "why", step.Why)
}

func (l *stepLog) flush(ctx context.Context) {
	if len(l.routine) > 0 {
		l.log.DebugContext(ctx, "routine steps: "+strings.Join(l.routine, "; "))
	}
}
