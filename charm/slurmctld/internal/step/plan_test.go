package step

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
)

var (
	errFirst  = errors.New("first")
	errSecond = errors.New("second")
)

// named is a step that does nothing.
type named string

func (n named) Describe() Description        { return Change(string(n), Requested) }
func (named) Do(context.Context, *Env) error { return nil }

func planOf(name string, err error) Plan {
	plan := Plan{Err: err, Hold: name}
	plan.Do(named(name))
	plan.Finally(named("final " + name))
	plan.Report(juju.Waiting("%s", name))
	return plan
}

func TestOrderOfMergedPlans(t *testing.T) {
	a := juju.Waiting("a")
	b := juju.Waiting("b")
	aThenB := []Step{named("a"), named("b"), named("final a"), named("final b")}
	bThenA := []Step{named("b"), named("a"), named("final b"), named("final a")}
	for _, row := range []struct {
		name     string
		merge    func(*Plan, Plan)
		steps    []Step
		problems []juju.Status
		err      error
		hold     string
	}{
		{"Add puts everything last", (*Plan).Add, aThenB, []juju.Status{a, b}, errFirst, "a"},
		{"AddFirst puts everything first", (*Plan).AddFirst, bThenA, []juju.Status{b, a}, errSecond, "b"},
		{"AddUrgent puts only the problems first", (*Plan).AddUrgent, aThenB, []juju.Status{b, a}, errFirst, "a"},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := planOf("a", errFirst)

			row.merge(&plan, planOf("b", errSecond))

			assert.Equal(t, row.steps, plan.All())
			assert.Equal(t, row.problems, plan.Problems)
			assert.Equal(t, row.err, plan.Err)
			assert.Equal(t, row.hold, plan.Hold)
		})
	}
}

func TestMergeKeepsWhatEitherPlanAsksFor(t *testing.T) {
	for _, row := range []struct {
		name        string
		asks, other Plan
	}{
		{"an error", Refuse(errFirst), Plan{}},
		{"a hold", Plan{Hold: "waiting"}, Plan{}},
		{"another pass", Plan{Again: true}, Plan{}},
		{"a poll", Plan{Poll: true}, Plan{}},
		{"a time to look again", Plan{LookAgain: time.Hour}, Plan{}},
		{"the sooner of two times", Plan{LookAgain: time.Minute}, Plan{LookAgain: time.Hour}},
	} {
		t.Run(row.name, func(t *testing.T) {
			askedEarlier := row.asks
			askedEarlier.Add(row.other)
			assert.Equal(t, row.asks, askedEarlier)

			askedLater := row.other
			askedLater.Add(row.asks)
			assert.Equal(t, row.asks, askedLater)
		})
	}
}

func TestCopiesOfAPlanMergeApart(t *testing.T) {
	one := Plan{Steps: make([]Step, 0, 4)}
	other := one

	one.Add(Of(named("a")))
	other.Add(Of(named("b")))

	assert.Equal(t, []Step{named("a")}, one.Steps)
}

func TestFindReturnsTheFirstOfAType(t *testing.T) {
	first, found := Find[named]([]Step{scripted{}, named("a"), named("b")})
	assert.True(t, found)
	assert.Equal(t, named("a"), first)

	_, found = Find[named]([]Step{scripted{}})
	assert.False(t, found)
}

func TestAnswerFailsWithItsRefusalOrElseWithItsStep(t *testing.T) {
	_, err := Answer{Plan: Refuse(errFirst)}.Result(Outcome{Err: errSecond})
	assert.Equal(t, errFirst, err)

	_, err = Answer{}.Result(Outcome{Err: errSecond})
	assert.Equal(t, errSecond, err)

	result, err := Answer{Status: "done"}.Result(Outcome{Problems: []error{errFirst}})
	assert.NoError(t, err)
	assert.Equal(t, "done", result.Status)
}

func TestHookEndsAfterMaxPasses(t *testing.T) {
	assert.False(t, Pass(MaxPasses-2).IsLast())
	assert.True(t, Pass(MaxPasses-1).IsLast())
}
