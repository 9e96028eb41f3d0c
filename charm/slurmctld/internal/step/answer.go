package step

import "cmp"

// Answer is a decided action whose result is one sentence.
type Answer struct {
	Plan
	Status string
}

// AnswerResult is what such an action returns.
type AnswerResult struct {
	Status string `juju:"status"`
}

// Result gives the sentence, and the refusal or the failure of a step.
func (a Answer) Result(outcome Outcome) (AnswerResult, error) {
	return AnswerResult{Status: a.Status}, cmp.Or(a.Err, outcome.Err)
}

// MaxNames is how many units or jobs a status or a refusal names before it counts the rest.
const MaxNames = 3
