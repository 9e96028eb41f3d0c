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
func (e *Env) FoundStale() {
	e.LeaveOut("Slurm has changed since the pass read it")
	e.outcome.Stale = true
}

// LeaveOut logs that a step has found, on a second look, that it must not go on.
func (e *Env) LeaveOut(why string) { e.Unit.Log().Info("the step is left out", "why", why) }

// Apply takes a plan's steps. It logs each with its reason, and each failure with its cause.
func Apply(ctx context.Context, unit *juju.Unit, at state.Location, plan Plan) Outcome {
	h := unit.Host()
	env := &Env{Unit: unit, Host: h, Slurm: slurm.NewClient(h), Daemon: state.Slurmctld(h), Store: state.Open(h, at)}
	run := runner{env: env, steps: unit.Log(), failures: unit.Log()}
	if plan.Repeats {
		run.steps = slog.New(slog.DiscardHandler)
	}
	// A hold repeats its steps every few seconds, and its status shows their failure.
	if plan.Repeats && plan.Hold != "" {
		run.failures = run.steps
	}
	defer run.logRoutine(ctx)

	for _, step := range plan.Steps {
		env.outcome.Err = run.do(ctx, step)
		if env.outcome.Err != nil {
			break
		}
	}
	env.outcome.Again = env.outcome.Err == nil && (plan.Again || env.changedSlurm)
	if env.outcome.Again {
		return env.outcome
	}
	for _, step := range plan.Final {
		err := run.do(ctx, step)
		env.Note(err)
	}
	return env.outcome
}

// runner puts a pass's routine steps in one debug record, since each record is a call to Juju.
type runner struct {
	env             *Env
	steps, failures *slog.Logger
	routine         []string
}

// do logs a step before it begins, so that the log also shows a step that was killed.
func (r *runner) do(ctx context.Context, step Step) error {
	description := step.Describe()
	if description.Routine {
		r.routine = append(r.routine, description.String())
	} else {
		r.steps.InfoContext(ctx, description.What, "why", description.Why)
	}
	err := step.Do(ctx, r.env)
	if err != nil {
		r.failures.WarnContext(ctx, "cannot "+description.What, "cause", err)
	}
	return err
}

func (r *runner) logRoutine(ctx context.Context) {
	if len(r.routine) > 0 {
		r.steps.DebugContext(ctx, "routine steps: "+strings.Join(r.routine, "; "))
	}
}
