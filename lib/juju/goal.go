package juju

import (
	"context"
	"errors"
	"strings"
)

// GoalState is what Juju's controller intends: the units that exist or are on their way, whether or
// not a hook has told of them. A change to it fires no hook.
type GoalState struct {
	// Units holds the units of this unit's application. A subordinate sees none.
	Units map[string]Goal
	// Endpoints leaves out peer endpoints, and relations that are offered to another model.
	Endpoints map[string]EndpointGoal
}

// EndpointGoal is what is related to an endpoint.
type EndpointGoal struct {
	// Apps holds the status of the relation to each application.
	Apps map[string]Goal
	// Units holds the units of all those applications.
	Units map[string]Goal
}

// Goal is "dying", or else a unit's workload status or a relation's status.
type Goal string

// Dying reports whether the unit or relation is being removed.
func (g Goal) Dying() bool { return g == "dying" || g == "dead" || g == "broken" }

type goalAnswer struct {
	state GoalState
	err   error
}

// GoalState reads goal-state when first called, and gives the same answer for the rest of the pass.
// It costs Juju's controller two queries for every unit listed, and fails if one vanishes meanwhile.
// An error means unknown, never empty. The maps are shared; do not change them.
func (u *Unit) GoalState(ctx context.Context) (GoalState, error) {
	if u.goal == nil {
		return u.RefreshGoalState(ctx)
	}
	return u.goal.state, u.goal.err
}

// RefreshGoalState reads goal-state anew. It is the only way for a unit that waits inside a hook to
// learn of changes to the model.
func (u *Unit) RefreshGoalState(ctx context.Context) (GoalState, error) {
	state, err := u.readGoalState(ctx)
	u.goal = &goalAnswer{state: state, err: err}
	if state.Units[u.Name()].Dying() {
		u.markDying(ctx)
	}
	return state, err
}

func (u *Unit) readGoalState(ctx context.Context) (GoalState, error) {
	type entries map[string]struct {
		Status Goal `json:"status"`
	}
	var answer struct {
		Units     entries            `json:"units"`
		Relations map[string]entries `json:"relations"`
	}
	if err := u.query(ctx, &answer, "goal-state"); err != nil {
		return GoalState{}, err
	}
	if _, listed := answer.Units[u.Name()]; !listed && u.Principal() == "" {
		return GoalState{}, errors.New("cannot trust goal-state: it does not list this unit")
	}
	state := GoalState{Units: make(map[string]Goal, len(answer.Units)), Endpoints: map[string]EndpointGoal{}}
	for name, entry := range answer.Units {
		state.Units[name] = entry.Status
	}
	for endpoint, related := range answer.Relations {
		goal := EndpointGoal{Apps: map[string]Goal{}, Units: make(map[string]Goal, len(related))}
		for name, entry := range related {
			// An application in another model goes by its offer's URL, such as admin/other.db.
			if _, number, ok := strings.Cut(name, "/"); ok && strings.Trim(number, "0123456789") == "" {
				goal.Units[name] = entry.Status
			} else {
				goal.Apps[name] = entry.Status
			}
		}
		state.Endpoints[endpoint] = goal
	}
	return state, nil
}

// Dying reports whether this unit is being removed. Unless a hook has already shown that, it asks
// [Unit.GoalState], and so knows before the first teardown hook. Once true, it stays true.
func (u *Unit) Dying(ctx context.Context) (bool, error) {
	if u.memory.Dying {
		return true, nil
	}
	_, err := u.GoalState(ctx)
	return u.memory.Dying, err
}

// TearingDown is [Unit.Dying] for the units of a large application, which cannot all read
// goal-state in every pass. It asks only in a hook that may begin a teardown without saying so, and
// is true from the unit's first teardown hook on.
func (u *Unit) TearingDown(ctx context.Context) (bool, error) {
	if u.trigger.mayBeTeardown() {
		return u.Dying(ctx)
	}
	return u.memory.Dying, nil
}

// markDying saves the memory at once, since a hook that waits during a teardown is often killed.
func (u *Unit) markDying(ctx context.Context) {
	u.memory.Dying = true
	u.warn(ctx, u.saveMemory())
}
