package juju_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

// remembering reads the unit's state and the application's databag, and asks that they be remembered.
type remembering struct {
	seen   juju.Bag
	write  juju.Bag
	optOut bool
}

func (r *remembering) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	r.seen = juju.Bag{}
	err := errors.Join(unit.State(ctx, &r.seen), unit.SetState(ctx, r.write))
	if leader, _ := unit.IsLeader(ctx); leader {
		_, appErr := must(unit.Relation(ctx, "db")).OwnAppData(ctx)
		err = errors.Join(err, appErr)
	}
	return juju.Result{RememberOwnData: !r.optOut}, err
}

func TestIdlePassReusesWhatOnlyTheUnitCanChange(t *testing.T) {
	a := newAgent(t)
	a.answers["state-get"] = `{"a":"1"}`
	charm := &remembering{write: juju.Bag{}}
	require.NoError(t, a.dispatch("hooks/tick", nil, charm))
	require.NoError(t, a.dispatch("hooks/update-status", nil, charm))
	assert.Equal(t, []string{"is-leader", "relation-ids db", "relation-list -r db:3 --app"}, a.calls)
	assert.Equal(t, juju.Bag{"a": "1"}, charm.seen)
	assert.EqualValues(t, 0o600, must(a.fs.Stat("/run/juju-own-data-web-0.json")).Mode().Perm())
}

func TestOwnDataIsReadAgainWheneverItMayHaveChanged(t *testing.T) {
	for name, disturb := range map[string]func(*agent, *remembering){
		"a hook": func(a *agent, r *remembering) { _ = a.dispatch("hooks/config-changed", nil, r) },
		"a failed hook": func(a *agent, _ *remembering) {
			_ = a.dispatch("hooks/start", nil, returning(juju.Result{}, errors.New("no")))
		},
		"a write":          func(a *agent, r *remembering) { r.write["a"] = "2"; _ = a.dispatch("hooks/tick", nil, r) },
		"a lost lead":      func(a *agent, _ *remembering) { a.answers["is-leader"] = "false" },
		"ten minutes":      func(a *agent, _ *remembering) { a.now = a.now.Add(10 * time.Minute) },
		"the charm's word": func(a *agent, r *remembering) { r.optOut = true; _ = a.dispatch("hooks/tick", nil, r) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			charm := &remembering{write: juju.Bag{}}
			require.NoError(t, a.dispatch("hooks/tick", nil, charm))
			disturb(a, charm)
			a.answers["state-get"] = `{"a":"2"}`
			require.NoError(t, a.dispatch("hooks/tick", nil, charm))
			assert.Equal(t, juju.Bag{"a": "2"}, charm.seen)
		})
	}
}
