package step

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// scripted is a step whose words and deed a test chooses.
type scripted struct {
	description Description
	do          func(*Env) error
}

func (s scripted) Describe() Description                { return s.description }
func (s scripted) Do(_ context.Context, env *Env) error { return s.do(env) }

// apply applies a plan in a hook, and returns the log as "LEVEL message".
func apply(t *testing.T, plan Plan) (outcome Outcome, log []string) {
	t.Helper()
	code := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		outcome = Apply(ctx, unit, state.Location{}, plan)
		return juju.Result{}, nil
	})
	hook := jujutest.Run(t, jujutest.NewCharm(t, code, "name: slurmctld"), jujutest.State{}, jujutest.Event{Hook: "config-changed"})
	require.NoError(t, hook.Err)
	for _, entry := range hook.Logs {
		log = append(log, entry.Level+" "+entry.Message)
	}
	return outcome, log
}

func succeeds(*Env) error { return nil }
func fails(*Env) error    { return errFirst }

func calls(method func(*Env)) func(*Env) error {
	return func(env *Env) error {
		method(env)
		return nil
	}
}

// Each row's plan has the steps a and b, and the final steps y and z.
func TestApply(t *testing.T) {
	type deeds map[string]func(*Env) error
	for _, row := range []struct {
		name  string
		plan  Plan
		deeds deeds
		taken string
		want  Outcome
	}{
		{name: "steps are taken in order, and the final ones last", taken: "abyz"},
		{name: "a failure ends the steps, but not the final ones", deeds: deeds{"a": fails}, taken: "ayz", want: Outcome{Err: errFirst}},
		{name: "a failure that is only noted ends nothing", deeds: deeds{"a": calls(func(env *Env) { env.Note(errFirst) })}, taken: "abyz", want: Outcome{Problems: []error{errFirst}}},
		{name: "a final step's failure stops no other", deeds: deeds{"y": fails}, taken: "abyz", want: Outcome{Problems: []error{errFirst}}},
		{name: "final steps wait if the plan asks for another pass", plan: Plan{Again: true}, taken: "ab", want: Outcome{Again: true}},
		{name: "they wait if a step has changed Slurm", deeds: deeds{"a": calls((*Env).ChangedSlurm)}, taken: "ab", want: Outcome{Again: true}},
		{name: "no other pass follows a failure", plan: Plan{Again: true}, deeds: deeds{"b": fails}, taken: "abyz", want: Outcome{Err: errFirst}},
		{name: "a stale reading is passed on", deeds: deeds{"a": calls((*Env).FoundStale)}, taken: "abyz", want: Outcome{Stale: true}},
		{name: "a plan that can go no further still takes the steps that it has", plan: Refuse(errSecond), taken: "abyz"},
	} {
		t.Run(row.name, func(t *testing.T) {
			taken := ""
			recorded := func(name string) Step {
				return scripted{Change(name, Requested), func(env *Env) error {
					taken += name
					if deed, found := row.deeds[name]; found {
						return deed(env)
					}
					return nil
				}}
			}
			row.plan.Do(recorded("a"), recorded("b"))
			row.plan.Finally(recorded("y"), recorded("z"))

			outcome, _ := apply(t, row.plan)

			assert.Equal(t, row.taken, taken)
			assert.Equal(t, row.want, outcome)
		})
	}
}

func TestLogHasEveryStepThatWasTakenWithItsReason(t *testing.T) {
	warns := calls(func(env *Env) {
		env.Warn("cannot tidy up", errSecond)
		env.Warn("nothing is wrong", nil)
	})
	plan := Of(
		scripted{Routine("write the key", "slurmctld needs it"), succeeds},
		scripted{Change("drain compute-1", "it is leaving"), warns},
		scripted{Change("reconfigure", "the files have changed"), fails},
		scripted{Change("resume compute-2", "it is ready"), succeeds},
	)
	plan.Finally(
		scripted{Change("delete the old state", "it has moved"), succeeds},
		scripted{Routine("open the port", "slurmctld listens on it"), succeeds},
	)

	_, log := apply(t, plan)

	assert.Equal(t, []string{
		`INFO drain compute-1 why="it is leaving"`,
		`WARNING cannot tidy up cause=second`,
		`INFO reconfigure why="the files have changed"`,
		`WARNING cannot reconfigure cause=first`,
		`INFO delete the old state why="it has moved"`,
		`DEBUG routine steps: write the key: slurmctld needs it; open the port: slurmctld listens on it`,
	}, log)
}

func TestRoutineStepsAreLoggedEvenIfAnotherPassFollows(t *testing.T) {
	_, log := apply(t, Plan{Steps: []Step{scripted{Routine("write the key", "slurmctld needs it"), succeeds}}, Again: true})

	assert.Equal(t, []string{"DEBUG routine steps: write the key: slurmctld needs it"}, log)
}

func TestPlanThatRepeatsLogsOnlyAFailureThatNoHoldShows(t *testing.T) {
	plan := Plan{Steps: []Step{scripted{Change("stop slurmctld", "the unit is being removed"), fails}}, Repeats: true}
	outcome, log := apply(t, plan)
	assert.Equal(t, errFirst, outcome.Err)
	require.Len(t, log, 1)
	assert.Contains(t, log[0], "WARNING cannot stop slurmctld")

	plan.Hold = "handing control over"
	outcome, log = apply(t, plan)
	assert.Equal(t, errFirst, outcome.Err)
	assert.Empty(t, log)
}

func TestLogSaysThatAStepWasLeftOut(t *testing.T) {
	_, log := apply(t, Of(scripted{Change("reconfigure", "the files have changed"), calls((*Env).FoundStale)}))

	assert.Equal(t, []string{
		`INFO reconfigure why="the files have changed"`,
		`INFO the step is left out why="Slurm has changed since the pass read it"`,
	}, log)
}
