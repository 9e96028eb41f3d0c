package juju

import (
	"context"
	"errors"
	"slices"
)

// MemberState is where a unit stands in a relation.
type MemberState string

// The states. Only MemberLeaving is evidence that a unit is going.
const (
	// MemberJoining is a unit that Juju intends to have, and that no hook has announced to this unit.
	MemberJoining MemberState = "joining"
	// MemberPresent is a unit that has joined and is to stay.
	MemberPresent MemberState = "present"
	// MemberLeaving is a unit that is dying, is in a dying relation, or has gone without a departed hook.
	MemberLeaving MemberState = "leaving"
	// MemberUnknown is a unit that has joined, and about which goal-state cannot tell.
	MemberUnknown MemberState = "unknown"
)

// Member is a unit on the other side of a relation.
type Member struct {
	Unit  string
	State MemberState
	// Joined is set for those of [Relation.Units], whose databags can be read.
	Joined bool
}

// Membership is who is in a relation, who is coming and who is going.
type Membership struct {
	// Members is ordered by unit number.
	Members []Member
	// Dying is set if the relation is known to be going, as it is when either application is. If
	// that may be this unit's own, ask [Unit.Dying] before acting on it.
	Dying bool
	// Err, if not nil, is why goal-state could not tell. Members then holds only the units that
	// have joined, all MemberUnknown, and a unit's absence from it means nothing.
	Err error
}

// ErrCrossModel is the [Membership.Err] of a relation to another model, which goal-state does not show.
var ErrCrossModel = errors.New("goal-state does not see into other models")

// State returns the state of any unit. One that is not a member is MemberLeaving, or MemberUnknown if Err is set.
func (m Membership) State(unit string) MemberState {
	i, found := slices.BinarySearchFunc(m.Members, unit, func(member Member, unit string) int {
		return compareUnits(member.Unit, unit)
	})
	switch {
	case found:
		return m.Members[i].State
	case m.Err != nil:
		return MemberUnknown
	}
	return MemberLeaving
}

// Membership merges [Relation.Units] with [Unit.GoalState]. A failure of goal-state is not an
// error here: it shows as [Membership.Err].
//
// goal-state hides the subordinates of other principals. In a global relation to a subordinate
// application they therefore show as MemberLeaving; use [Relation.Units] there.
func (r *Relation) Membership(ctx context.Context) (Membership, error) {
	joined, err := r.Units(ctx)
	if err != nil {
		return Membership{}, err
	}
	goals, dying, goalErr := r.goals(ctx)
	view := Membership{Members: make([]Member, 0, max(len(joined), len(goals))), Dying: dying, Err: goalErr}
	for _, unit := range joined {
		goal, intended := goals[unit]
		state := MemberPresent
		switch {
		case goalErr != nil:
			state = MemberUnknown
		case dying || !intended || goal.Dying():
			state = MemberLeaving
		}
		view.Members = append(view.Members, Member{Unit: unit, State: state, Joined: true})
		delete(goals, unit)
	}
	for unit, goal := range goals {
		state := MemberJoining
		if dying || goal.Dying() {
			state = MemberLeaving
		}
		view.Members = append(view.Members, Member{Unit: unit, State: state})
	}
	slices.SortFunc(view.Members, func(a, b Member) int { return compareUnits(a.Unit, b.Unit) })
	return view, nil
}

// goals returns what goal-state says of the other units in the relation, and of the relation itself.
func (r *Relation) goals(ctx context.Context) (units map[string]Goal, dying bool, err error) {
	state, err := r.unit.GoalState(ctx)
	if err != nil {
		return nil, false, err
	}
	listed := state.Units
	if r.isPeer() && r.unit.Principal() != "" {
		return nil, false, errors.New("goal-state does not show a subordinate its peers")
	}
	if !r.isPeer() {
		endpoint := state.Endpoints[r.Endpoint]
		goal, related := endpoint.Apps[r.App]
		// Without relation-model-get, an application that goal-state names is in this model.
		cross, err := r.CrossModel(ctx)
		switch {
		case cross:
			return nil, false, ErrCrossModel
		case err != nil && (!related || !errors.Is(err, ErrUnsupported)):
			return nil, false, err
		}
		listed = endpoint.Units
		dying = !related || goal.Dying()
	}
	units = map[string]Goal{}
	self := r.unit.Name()
	for name, goal := range listed {
		if appOf(name) == r.App && name != self {
			units[name] = goal
		}
	}
	return units, dying, nil
}
