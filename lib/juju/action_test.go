package juju_test

import (
	"context"
	"errors"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

type counter struct {
	Count int `juju:"count"`
}

// acting is a charm that shows its state as its status.
type acting []juju.Action

func (c acting) Actions() []juju.Action { return c }

func (acting) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var state counter
	err := unit.State(ctx, &state)
	if state.Count < 0 {
		err = errors.New("negative")
	}
	return juju.Result{Status: juju.Active("%d", state.Count)}, err
}

func count(outcome error) juju.Action {
	return juju.NewAction("count", func(ctx context.Context, unit *juju.Unit, params counter) (counter, error) {
		unit.Progress(ctx, "to %d", params.Count)
		return params, errors.Join(unit.SetState(ctx, params), outcome)
	})
}

func TestAction(t *testing.T) {
	for name, test := range map[string]struct {
		params string
		action juju.Action
		writes []string
	}{
		"is followed by a pass that sees its writes": {
			`{"count":2}`, count(nil), []string{"action-set count=2", "status-set -- active 2", `state-set <{"count":"2"}`},
		},
		"fails with its results": {
			`{"count":2}`, count(errors.New("no")), []string{"action-set count=2", "action-fail -- no"},
		},
		"fails with a status": {
			`{"count":2}`, count(juju.Waiting("not yet")), []string{"action-set count=2", "action-fail -- not yet"},
		},
		"fails with its pass": {
			`{"count":-1}`, count(nil), []string{"action-set count=-1", "action-fail -- negative"},
		},
		"names a bad parameter": {
			`{"count":1.5}`, count(nil), []string{`action-fail -- invalid count: "1.5" is not a whole number`},
		},
		"is missing": {
			`{}`, juju.Action{}, []string{"action-fail -- cannot run count: the charm does not implement it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.answers["action-get"] = test.params
			require.NoError(t, a.dispatch("actions/count", nil, acting{test.action}))
			assert.Equal(t, test.writes, a.writes())
		})
	}
}

func TestReadOnlyActionWritesNothing(t *testing.T) {
	a := newAgent(t)
	a.answers["secret-get secret:x --peek"] = `{"count":"4"}`
	a.answers["goal-state"] = `{"units":{"web/0":{"status":"dying"}}}`
	look := juju.NewAction("look", func(ctx context.Context, unit *juju.Unit, _ struct{}) (found counter, err error) {
		unit.Progress(ctx, "looking")
		unit.SetPorts(juju.TCP(1))
		assert.True(t, must(unit.Dying(ctx)))
		_, err = unit.AddSecret(ctx, juju.SecretSpec{Label: "key"}, found)
		assert.ErrorContains(t, err, "read-only")
		err = errors.Join(
			unit.SetState(ctx, found), unit.SetStatus(ctx, juju.Active("")), unit.SetWorkloadVersion(ctx, "1"),
			unit.ReadSecret(ctx, "secret:x", &found),
		)
		return found, err
	})
	require.NoError(t, a.dispatch("actions/look", nil, acting{look.ReadOnly()}))
	assert.Equal(t, []string{"action-set count=4"}, a.writes())
	assert.Contains(t, a.calls, "action-log -- looking")
	assert.Empty(t, a.commands)
	assert.Empty(t, must(afero.ReadDir(a.fs, "/")))
}

func TestResultKeysAreChecked(t *testing.T) {
	a := newAgent(t)
	for key, want := range map[string]string{
		"node.a-1": "action-set node.a-1=[1] ok=true", "Node": "only lower-case", "web/0": "only lower-case", "a=b": "only lower-case",
		"a..b": "only lower-case", "stdout": "reserved", "return-code": "reserved", "ok.too": "a value of its own",
	} {
		action := juju.NewAction("list", func(context.Context, *juju.Unit, struct{}) (map[string]any, error) {
			return map[string]any{key: []int{1}, "ok": true, "none": nil}, nil
		})
		require.NoError(t, a.dispatch("actions/list", nil, acting{action.ReadOnly()}))
		require.Len(t, a.writes(), 1)
		assert.Contains(t, a.writes()[0], want)
	}
}
