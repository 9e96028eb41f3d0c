package jujutest

import (
	"errors"
	"slices"
)

// KillAtEachStep runs a scenario for step 1, 2, 3 and so on, until one has killed nothing. The scenario makes a
// new model, gives the step to [Unit.KillAt], checks the outcome and returns the model.
//
// It returns the number of steps that killed a run, and fails the test if there was none.
func KillAtEachStep(t T, scenario func(step int) *Model) int {
	t.Helper()
	wasKilled := func(run HookRun) bool { return errors.Is(run.Err, ErrKilled) }
	step := 1
	for {
		model := scenario(step)
		if !slices.ContainsFunc(model.history, wasKilled) {
			break
		}
		step++
	}
	if step == 1 {
		t.Fatalf("the scenario killed nothing: it must call KillAt before a run of the charm")
	}
	return step - 1
}
