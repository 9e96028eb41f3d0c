// Package step is what every subject's rules return: a [Plan] of steps, each of which describes itself and does itself.
package step

import (
	"context"

	"github.com/muster-hpc/muster/internal/report"
)

// Step is one thing to do. Deciding on a step changes nothing, so the plan action can show it.
type Step interface {
	// Describe gives the words for the plan action and the log.
	Describe() Description
	// Do returns an error to end the pass. It gives a lesser failure to [Env.Note].
	Do(ctx context.Context, env *Env) error
}

// Description says what a step does, in the imperative, and why.
type Description = report.PassStep

// Change describes a step that a pass takes because something has changed.
func Change(what, why string) Description { return Description{What: what, Why: why} }

// Routine describes a step that every pass takes, and that changes nothing once things are as they should be.
func Routine(what, why string) Description { return Description{What: what, Why: why, Routine: true} }

// Requested is the reason for a step that an action asks for.
const Requested = "an operator has asked for it"

// Find returns the first step of type S. A step that has a result keeps that result in its own fields.
func Find[S Step](steps []Step) (_ S, found bool) {
	for _, candidate := range steps {
		if step, matches := candidate.(S); matches {
			return step, true
		}
	}
	var none S
	return none, false
}
