package juju_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

func (a *agent) setGoals(own, db map[string]string) {
	entries := func(statuses map[string]string) map[string]map[string]string {
		result := map[string]map[string]string{}
		for name, status := range statuses {
			result[name] = map[string]string{"status": status}
		}
		return result
	}
	a.answer("goal-state", map[string]any{"units": entries(own), "relations": map[string]any{"db": entries(db)}})
}

func (a *agent) membership() (view juju.Membership) {
	a.pass(func(ctx context.Context, unit *juju.Unit) { view = must(a.db(ctx, unit).Membership(ctx)) })
	return view
}

func alive() map[string]string { return map[string]string{"web/0": "active"} }

func TestMembership(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-list -r db:3"] = `["pg/1","pg/10","pg/2"]`
	a.setGoals(alive(), map[string]string{
		"pg": "joined", "pg/1": "error", "pg/2": "dying", "pg/3": "waiting", "pg/4": "dying", "pg-two": "joined", "pg-two/0": "active",
	})
	view := a.membership()
	assert.Equal(t, juju.Membership{Members: []juju.Member{
		{Unit: "pg/1", State: juju.MemberPresent, Joined: true},
		{Unit: "pg/2", State: juju.MemberLeaving, Joined: true},
		{Unit: "pg/3", State: juju.MemberJoining},
		{Unit: "pg/4", State: juju.MemberLeaving},
		{Unit: "pg/10", State: juju.MemberLeaving, Joined: true},
	}}, view)
	assert.Equal(t, juju.MemberJoining, view.State("pg/3"))
	assert.Equal(t, juju.MemberLeaving, view.State("pg/5"))
}

func TestPeersComeFromTheApplicationsUnits(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-list -r db:3 --app"] = `"web"`
	a.answers["relation-list -r db:3"] = `["web/1"]`
	a.setGoals(map[string]string{"web/0": "active", "web/2": "waiting"}, nil)
	assert.Equal(t, []juju.Member{{Unit: "web/1", State: juju.MemberLeaving, Joined: true}, {Unit: "web/2", State: juju.MemberJoining}}, a.membership().Members)
}

func TestDyingRelation(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-list -r db:3"] = `["pg/1"]`
	for _, goals := range []map[string]string{{"pg": "dying", "pg/1": "active", "pg/2": "active"}, {"pg": "broken", "pg/1": "active"}, nil} {
		a.setGoals(alive(), goals)
		view := a.membership()
		assert.True(t, view.Dying)
		assert.Equal(t, juju.MemberLeaving, view.State("pg/1"))
		assert.Equal(t, juju.MemberLeaving, view.State("pg/2"))
	}
}

func TestBlindGoalStateMakesNobodyLeave(t *testing.T) {
	for name, answers := range map[string]map[string]string{
		"an error":            {"goal-state": `ERROR unit "pg/7" not found`},
		"garbage":             {"goal-state": "{"},
		"an empty answer":     {"goal-state": "{}"},
		"another model":       {"relation-model-get -r db:3": `{"uuid":"other"}`},
		"maybe another model": {"relation-model-get -r db:3": "ERROR unknown command"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.answers["relation-list -r db:3"] = `["pg/1"]`
			for call, answer := range answers {
				a.answers[call] = answer
			}
			view := a.membership()
			require.Error(t, view.Err)
			assert.False(t, view.Dying)
			assert.Equal(t, []juju.Member{{Unit: "pg/1", State: juju.MemberUnknown, Joined: true}}, view.Members)
			assert.Equal(t, juju.MemberUnknown, view.State("pg/2"))
		})
	}
}

func TestMembershipWithoutRelationModelGet(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-model-get -r db:3"] = "ERROR unknown command"
	a.setGoals(alive(), map[string]string{"pg": "joined", "pg/1": "active"})
	assert.Equal(t, juju.MemberJoining, a.membership().State("pg/1"))
}

func TestMembershipCostsAFewCallsAtAnySize(t *testing.T) {
	a := newAgent(t)
	goals := map[string]string{"pg": "joined"}
	var joined []string
	for i := range 10_000 {
		joined = append(joined, fmt.Sprint("pg/", i))
		goals[joined[i]] = "active"
	}
	a.answer("relation-list -r db:3", joined)
	a.setGoals(alive(), goals)
	view := a.membership()
	assert.Len(t, view.Members, 10_000)
	assert.Equal(t, juju.MemberPresent, view.State("pg/9999"))
	assert.Len(t, a.calls, 5)
}

func TestGoalStateIsReadLateAndOnce(t *testing.T) {
	a := newAgent(t)
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		must(a.db(ctx, unit).Units(ctx))
		assert.False(t, must(unit.TearingDown(ctx)))
		assert.NotContains(t, a.calls, "goal-state")
		assert.False(t, must(unit.Dying(ctx)))

		a.setGoals(map[string]string{"web/0": "dying"}, map[string]string{"admin/other.pg": "joined", "pg/0": "active"})
		assert.False(t, must(unit.Dying(ctx)))
		assert.Equal(t, juju.EndpointGoal{
			Apps: map[string]juju.Goal{"admin/other.pg": "joined"}, Units: map[string]juju.Goal{"pg/0": "active"},
		}, must(unit.RefreshGoalState(ctx)).Endpoints["db"])
		assert.True(t, must(unit.Dying(ctx)))
	})
}

func TestDying(t *testing.T) {
	for name, test := range map[string]struct {
		hook, departing, goal string
		want                  bool
	}{
		"own departure":       {"db-relation-departed", "web/0", "ERROR down", true},
		"another's departure": {"db-relation-departed", "pg/0", "active", false},
		"stop":                {"stop", "", "ERROR down", true},
		"broken while dying":  {"db-relation-broken", "", "dying", true},
		"broken while alive":  {"db-relation-broken", "", "active", false},
		"detaching":           {"data-storage-detaching", "", "dying", true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.setGoals(map[string]string{"web/0": test.goal}, nil)
			if test.goal == "ERROR down" {
				a.answers["goal-state"] = test.goal
			}
			check := func(ctx context.Context, unit *juju.Unit) {
				assert.Equal(t, test.want, must(unit.TearingDown(ctx)))
				assert.Equal(t, test.want, must(unit.Dying(ctx)))
			}
			a.hook(test.hook, vars{"JUJU_DEPARTING_UNIT": test.departing}, check)
			a.setGoals(alive(), nil)
			a.hook("tick", nil, check)
		})
	}
}

func TestUnknownIsNotAlive(t *testing.T) {
	a := newAgent(t)
	a.answers["goal-state"] = "ERROR down"
	a.hook("db-relation-broken", nil, func(ctx context.Context, unit *juju.Unit) {
		_, err := unit.TearingDown(ctx)
		assert.ErrorContains(t, err, "down")
	})
}
