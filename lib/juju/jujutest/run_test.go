package jujutest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const appYAML = `
name: app
provides:
  out: link
requires:
  in: {interface: link, limit: 1}
config:
  options:
    size: {type: int, default: 1}
actions:
  grow:
    params:
      by: {type: integer, minimum: 1}
    required: [by]
`

type body func(ctx context.Context, unit *juju.Unit) error

// charmOf returns a charm that does nothing but run body.
func charmOf(t jujutest.T, run body) jujutest.Charm {
	return jujutest.NewCharm(t, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		return juju.Result{}, run(ctx, unit)
	}), appYAML)
}

func fullState() jujutest.State {
	return jujutest.State{
		Unit: "app/3", Leader: true, Config: jujutest.Values{"size": 2},
		Relations: []jujutest.RelationState{{
			Endpoint: "out", RemoteApp: "db", RemoteUnits: map[string]juju.Bag{"db/0": {"a": "1"}, "db/1": {"a": "2"}},
			RemoteAppData: juju.Bag{"b": "1"}, UnitData: juju.Bag{"c": "1"}, AppData: juju.Bag{"d": "1"},
		}},
		Stored: juju.Bag{"e": "1"}, Status: juju.Waiting("for it"), AppStatus: juju.Active("all"),
		WorkloadVersion: "1.0", Ports: []string{"80/tcp"},
	}
}

func writeEverything(ctx context.Context, unit *juju.Unit) error {
	relation, err := unit.Relation(ctx, "out")
	if err != nil {
		return err
	}
	unit.SetPorts(juju.UDP(53), juju.TCPRange(1, 2))
	_, secretErr := unit.AddSecret(ctx, juju.SecretSpec{Label: "key"}, juju.Bag{"key": "1"})
	_, fileErr := unit.Host().WriteFile(host.File{Path: "/etc/app", Data: []byte("new")})
	return errors.Join(secretErr, fileErr, unit.SetState(ctx, juju.Bag{"e": ""}),
		relation.SetUnitData(ctx, juju.Bag{"c": "2"}), relation.SetAppData(ctx, juju.Bag{"d": "2"}))
}

func TestRunThatDoesNothingReturnsItsState(t *testing.T) {
	out := jujutest.Run(t, jujutest.NewCharm(t, nil, appYAML), fullState(), jujutest.Event{Hook: "update-status"})
	require.NoError(t, out.Err)
	out.Files = nil
	assert.Equal(t, fullState(), out.State)
}

func TestRunCommits(t *testing.T) {
	given := fullState()
	out := jujutest.Run(t, charmOf(t, writeEverything), given, jujutest.Event{Hook: "update-status"})
	require.NoError(t, out.Err)
	assert.Equal(t, []string{"1-2/tcp", "53/udp"}, out.Ports)
	assert.Empty(t, out.Stored)
	assert.Equal(t, juju.Bag{"c": "2"}, out.Relations[0].UnitData)
	assert.Equal(t, juju.Bag{"d": "2"}, out.Relations[0].AppData)
	assert.Equal(t, "key", out.Secrets[0].Label)
	assert.Equal(t, fullState(), given, "the given state must stay as it was")

	again := jujutest.Run(t, charmShowing(t, func(ctx context.Context, unit *juju.Unit) (juju.Status, error) {
		var content juju.Bag
		err := unit.ReadSecretByLabel(ctx, "key", &content)
		return juju.Active("%v", content), err
	}), out.State, jujutest.Event{Hook: "update-status"})
	assert.Equal(t, juju.Active("map[key:1]"), again.Status)
	for _, op := range again.Operations {
		assert.NotEqual(t, jujutest.FileOperation, op.Kind, "the library's files came along: %s", op)
	}
}

func TestFailedRunKeepsOnlyItsFiles(t *testing.T) {
	failure := errors.New("broken")
	for _, hook := range []string{"update-status", "tick"} {
		out := jujutest.Run(t, charmOf(t, func(ctx context.Context, unit *juju.Unit) error {
			return errors.Join(writeEverything(ctx, unit), failure)
		}), fullState(), jujutest.Event{Hook: hook})
		assert.ErrorIs(t, out.Err, failure)
		assert.Equal(t, "new", out.Files["/etc/app"])
		assert.Contains(t, out.Logs[0].Message, "broken")
		out.Files = nil
		assert.Equal(t, fullState(), out.State)
	}
}

func TestRunShowsWhatEachRelationHookSees(t *testing.T) {
	charm := charmShowing(t, func(ctx context.Context, unit *juju.Unit) (juju.Status, error) {
		tearingDown, _ := unit.TearingDown(ctx)
		relation, err := unit.Relation(ctx, "out")
		if err != nil {
			return juju.Active("no relation, %t", tearingDown), nil
		}
		view, err := relation.Membership(ctx)
		return juju.Active("%v, %t", view.Members, tearingDown), err
	})
	for _, c := range []struct {
		event jujutest.Event
		dying bool
		want  string
	}{
		{jujutest.Event{Hook: "out-relation-joined", RemoteUnit: "db/1"}, false, "[{db/0 present true} {db/1 present true}], false"},
		{jujutest.Event{Hook: "out-relation-departed", RemoteUnit: "db/1"}, false, "[{db/0 present true} {db/1 leaving false}], false"},
		{jujutest.Event{Hook: "out-relation-departed", RemoteUnit: "db/1"}, true, "[{db/0 present true} {db/1 joining false}], true"},
		{jujutest.Event{Hook: "out-relation-broken"}, false, "no relation, false"},
		{jujutest.Event{Hook: "out-relation-broken"}, true, "no relation, true"},
	} {
		state := fullState()
		state.Dying = c.dying
		assert.Equal(t, c.want, jujutest.Run(t, charm, state, c.event).Status.Message, "%+v", c)
	}
}

func TestActionParametersAreChecked(t *testing.T) {
	for message, params := range map[string]jujutest.Values{
		`"by" property is missing`: nil, "must be of type integer": {"by": "2"},
		"must be at least 1": {"by": 0}, `"to" is not allowed`: {"by": 1, "to": 2},
	} {
		out := jujutest.Run(t, jujutest.NewCharm(t, nil, appYAML), jujutest.State{}, jujutest.Event{Action: "grow", Params: params})
		assert.Equal(t, jujutest.ActionRejected, out.Action.Status)
		assert.Contains(t, out.Action.Message, message)
	}
}

func TestCharmIsLoadedFromFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"metadata.yaml": "name: app",
		"config.yaml":   "\ufeff# Saved on Windows.\r\n---\r\noptions:\r\n\r\n  size: {type: int, default: 4}\r\n",
		"actions.yaml":  "# None yet.\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	charm := jujutest.LoadCharm(t, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		var config juju.Bag
		err := unit.Config(ctx, &config)
		return juju.Result{Status: juju.Active("%s", config["size"])}, err
	}), dir)
	assert.Equal(t, juju.Active("4"), jujutest.Run(t, charm, jujutest.State{}, jujutest.Event{Hook: "start"}).Status)
}

func TestImpossibleStatesAreRefused(t *testing.T) {
	start := jujutest.Event{Hook: "start"}
	for _, c := range []struct {
		state   jujutest.State
		event   jujutest.Event
		message string
	}{
		{jujutest.State{}, jujutest.Event{}, "cannot run the charm: the event must name either a hook or an action"},
		{jujutest.State{Config: jujutest.Values{"size": "big"}}, start, `cannot configure app: option "size" expected int, got "big"`},
		{jujutest.State{Config: jujutest.Values{"sise": 1}}, start, `cannot configure app: unknown option "sise"`},
		{jujutest.State{Relations: []jujutest.RelationState{{Endpoint: "up"}}}, start, `cannot relate on "up": the charm has no such endpoint`},
		{jujutest.State{}, jujutest.Event{Hook: "out-relation-created"}, "cannot run out-relation-created: the state has no such relation"},
		{fullState(), jujutest.Event{Hook: "out-relation-joined", RemoteUnit: "db/7"}, `cannot run out-relation-joined: RemoteUnit "db/7" is not among the relation's remote units`},
	} {
		assert.PanicsWithValue(t, c.message, func() { jujutest.Run(nil, jujutest.NewCharm(nil, nil, appYAML), c.state, c.event) }, fmt.Sprint(c.event))
	}
}
