package jujutest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func idle(context.Context, *juju.Unit) error { return nil }

// related returns a model in which two units of a run the body, and are related to one of b.
func related(t *testing.T, options jujutest.Options, run body) (*jujutest.Model, *jujutest.Relation) {
	options.UpdateStatus = -1
	model := jujutest.New(t, options)
	model.Deploy("a", charmOf(t, run), jujutest.WithUnits(2))
	model.Deploy("b", charmOf(t, idle))
	relation := model.Integrate("a:out", "b:in")
	model.Settle()
	return model, relation
}

// holdTeardown sleeps for an hour in a dying unit's first hook.
func holdTeardown(ctx context.Context, unit *juju.Unit) error {
	if dying, _ := unit.TearingDown(ctx); dying {
		if first, _ := unit.Host().WriteFile(host.File{Path: "/held"}); first {
			return unit.Host().Clock.Sleep(ctx, time.Hour)
		}
	}
	return nil
}

func TestHooksOfAUnitsLife(t *testing.T) {
	model, _ := related(t, jujutest.Options{}, idle)
	unit := model.Unit("a/0")
	model.Refresh("a", charmOf(t, idle))
	model.Settle()
	unit.Machine().Reboot()
	model.Settle()
	model.RemoveUnit("a/0")
	model.Settle()
	assert.Equal(t, strings.Fields(`install out-relation-created leader-elected config-changed start
		out-relation-joined out-relation-changed upgrade-charm config-changed start
		out-relation-departed out-relation-broken stop remove`), unit.Hooks())
	assert.Equal(t, jujutest.Gone, unit.Life())
	assert.False(t, unit.Machine().IsOn())
	assert.Equal(t, "a/1", model.Leader("a").Name())
}

func TestWhenOthersLearnOfADeparture(t *testing.T) {
	for version, during := range map[jujutest.Version][]string{jujutest.Juju3: {"a/0"}, jujutest.Juju4: {"a/0", "a/1"}} {
		model, relation := related(t, jujutest.Options{Juju: version}, holdTeardown)
		model.RemoveUnit("a/1")
		model.Advance(time.Minute)
		assert.Equal(t, "out-relation-departed", model.Unit("a/1").RunningHook())
		assert.Equal(t, during, relation.Members("b/0"))
		assert.Equal(t, jujutest.ActionPending, model.RunAction("a/1", "grow", jujutest.Values{"by": 1}).Status)

		model.Advance(time.Hour)
		assert.Equal(t, []string{"a/0"}, relation.Members("b/0"))
	}
}

func TestRemovedApplicationLeavesItsRelationAtOnce(t *testing.T) {
	model, relation := related(t, jujutest.Options{}, holdTeardown)
	model.RemoveApplication("a")
	model.Advance(time.Minute)
	assert.Contains(t, model.Unit("b/0").Hooks(), "in-relation-broken")
	assert.Equal(t, jujutest.Dying, relation.Life())
	model.Advance(time.Hour)
	assert.Equal(t, []string{"b"}, model.Applications())
}

func TestForceLeavesAGhostOnJuju4(t *testing.T) {
	for version, want := range map[jujutest.Version][]string{jujutest.Juju3: {"a/0"}, jujutest.Juju4: {"a/0", "a/1"}} {
		model, relation := related(t, jujutest.Options{Juju: version}, idle)
		model.ForceRemoveMachine(model.Unit("a/1").Machine())
		model.Advance(time.Hour)
		assert.NotContains(t, model.Unit("a/1").Hooks(), "stop")
		assert.Equal(t, want, relation.Members("b/0"))
		model.DeliverLostDepartures()
		model.Settle()
		assert.Equal(t, []string{"a/0"}, relation.Members("b/0"))
	}
}

func TestHookHoldsItsWholeMachine(t *testing.T) {
	model, _ := related(t, jujutest.Options{}, holdTeardown)
	neighbour := model.AddUnitOn("b", model.Unit("a/1").Machine())
	model.Settle()
	model.RemoveUnit("a/1")
	model.Advance(time.Minute)
	before := len(neighbour.Hooks())
	model.SetConfig("b", jujutest.Values{"size": 5})
	model.Advance(time.Minute)
	assert.Len(t, neighbour.Hooks(), before)
	model.Advance(time.Hour)
	assert.Contains(t, neighbour.Hooks()[before:], "config-changed")
}

func TestFailedHookIsRetriedEverMoreSlowly(t *testing.T) {
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("a", charmOf(t, func(context.Context, *juju.Unit) error { return errors.New("broken") }))
	model.Advance(40 * time.Second)
	var starts []int
	for _, run := range model.Failures() {
		starts = append(starts, run.Start.Second())
	}
	assert.Equal(t, []int{0, 5, 15, 35}, starts)
	assert.Equal(t, "install", model.Unit("a/0").FailedHook())
	model.SkipFailedHook("a/0")
	model.Settle()
	assert.Equal(t, "leader-elected", model.Unit("a/0").FailedHook())
}

func publishSize(ctx context.Context, unit *juju.Unit) error {
	relation, err := unit.Relation(ctx, "out")
	if leader, _ := unit.IsLeader(ctx); err != nil || !leader {
		return nil
	}
	var config juju.Bag
	return errors.Join(unit.Config(ctx, &config), relation.SetAppData(ctx, config), unit.SetState(ctx, config))
}

func TestCommitFailsWholeIfTheLeadIsLost(t *testing.T) {
	model, relation := related(t, jujutest.Options{}, publishSize)
	model.Unit("a/1").Machine().PowerOff()
	model.BeforeOperation(func(op jujutest.Operation) {
		if op.Name == "relation-set" {
			model.SetLeader("a/1")
		}
	})
	model.SetConfig("a", jujutest.Values{"size": 2})
	model.Settle()
	require.Len(t, model.Failures(), 1)
	assert.Equal(t, juju.Bag{"size": "1"}, relation.Data("a"))
	assert.Equal(t, "1", model.Unit("a/0").State()["size"])
}

func TestKilledHookRunsAgain(t *testing.T) {
	for operation := 1; ; operation++ {
		model, relation := related(t, jujutest.Options{}, publishSize)
		model.Unit("a/0").KillAt(operation)
		model.SetConfig("a", jujutest.Values{"size": 2})
		model.Settle()
		assert.Equal(t, juju.Bag{"size": "2"}, relation.Data("a"))
		assert.Empty(t, model.Failures())
		if !slices.ContainsFunc(model.History(), func(run jujutest.HookRun) bool { return errors.Is(run.Err, jujutest.ErrKilled) }) {
			assert.Greater(t, operation, 5)
			return
		}
	}
}

func TestPowerCut(t *testing.T) {
	model, _ := related(t, jujutest.Options{}, idle)
	machine := model.Unit("a/0").Machine()
	starts := 0
	machine.AddService("web.service", jujutest.Service{Start: func(context.Context) error { starts++; return nil }})
	out, err := machine.Run("systemctl", "enable", "--now", "web")
	require.NoError(t, err)
	require.Zero(t, out.ExitCode)
	require.NoError(t, afero.WriteFile(machine.FS(), "/run/flag", nil, 0o600))

	machine.PowerOff()
	assert.False(t, machine.IsActive("web"))
	model.Advance(59 * time.Second)
	assert.Equal(t, "a/0", model.Leader("a").Name())
	model.Advance(time.Second)
	assert.Equal(t, "a/1", model.Leader("a").Name())

	machine.PowerOn()
	model.Settle()
	assert.Equal(t, 2, starts)
	flagged, _ := afero.Exists(machine.FS(), "/run/flag")
	assert.False(t, flagged)
}

func TestCommandTimesOutInSimulatedTime(t *testing.T) {
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("a", charmOf(t, idle))
	unit := model.Unit("a/0")
	start := model.Clock().Now()
	unit.Machine().Install("slow", host.RunnerFunc(func(ctx context.Context, _ host.Command) (host.Output, error) {
		return host.Output{}, model.Clock().Sleep(ctx, time.Hour)
	}))
	assert.ErrorIs(t, unit.Exec(func(ctx context.Context, env juju.Environment) error {
		_, err := env.Host.Run(ctx, host.Command{Name: "slow", Timeout: 10 * time.Second})
		return err
	}), context.DeadlineExceeded)
	assert.Equal(t, 10*time.Second, model.Clock().Now().Sub(start))
}

func TestSecretRotatesExpiresAndIsPruned(t *testing.T) {
	var expiries int
	model := jujutest.New(t, jujutest.Options{UpdateStatus: -1})
	model.Deploy("a", charmOf(t, func(ctx context.Context, unit *juju.Unit) error {
		secret, err := unit.Secret(ctx, "key")
		switch {
		case err != nil:
			spec := juju.SecretSpec{Label: "key", UnitOwned: true, Rotate: juju.RotateHourly, Expire: unit.Host().Clock.Now().Add(90 * time.Minute)}
			_, err = unit.AddSecret(ctx, spec, juju.Bag{"key": "1"})
		case secret.RotationDue():
			err = secret.Set(ctx, juju.Bag{"key": fmt.Sprint(secret.Revision + 1)})
		case secret.Expired():
			expiries++
		default:
			err = secret.Read(ctx, new(juju.Bag))
		}
		return err
	}))
	model.Advance(150 * time.Minute)
	assert.Equal(t, "3", model.Secrets()[0].Content["key"])
	assert.Equal(t, 7, expiries, "every 5 minutes from the 90th, until the rotation at the 120th")
	assert.Equal(t, 2, model.ToolCalls()["secret-remove"])
	assert.Empty(t, model.Failures())
}

// charmShowing is charmOf for code that returns the unit's status.
func charmShowing(t *testing.T, status func(context.Context, *juju.Unit) (juju.Status, error)) jujutest.Charm {
	return charmOf(t, nil).With(juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		shown, err := status(ctx, unit)
		return juju.Result{Status: shown}, err
	}))
}

func TestUserSecretReachesTheCharm(t *testing.T) {
	model := jujutest.New(t, jujutest.Options{})
	uri := model.AddSecret(juju.Bag{"word": "one"}, "a")
	charm := charmShowing(t, func(ctx context.Context, unit *juju.Unit) (juju.Status, error) {
		var content juju.Bag
		if err := unit.ReadSecret(ctx, uri, &content); errors.Is(err, juju.ErrPermissionDenied) {
			return juju.Blocked("not granted"), nil
		}
		return juju.Active("%s", content["word"]), nil
	})
	model.Deploy("a", charm)
	model.Deploy("b", charm)
	model.Settle()
	model.UpdateSecret(uri, juju.Bag{"word": "two"})
	model.Settle()
	assert.Equal(t, juju.Active("two"), model.Unit("a/0").Status())
	assert.Equal(t, juju.Blocked("not granted"), model.Unit("b/0").Status())
}

func TestStorageResourcesAndTrust(t *testing.T) {
	const metadata = `{name: a, storage: {data: {type: block, multiple: {range: 1-2}}}, resources: {blob: {filename: b}}}`
	var seen []string
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("a", jujutest.NewCharm(t, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		var cloud struct{ Type string }
		storage, storageErr := unit.Storage(ctx, "data")
		path, resourceErr := unit.Resource(ctx, "blob")
		blob, readErr := unit.Host().ReadFile(path)
		err := errors.Join(storageErr, resourceErr, readErr, unit.CloudCredential(ctx, &cloud))
		seen = slices.Compact(append(seen, fmt.Sprintf("%v %s %s", storage, blob, cloud.Type)))
		return juju.Result{}, err
	}), metadata), jujutest.WithResource("blob", []byte("old")), jujutest.WithTrust())
	model.Settle()
	id := model.AddStorage("a/0", "data")
	model.Settle()
	model.DetachStorage("a/0", id)
	model.AttachResource("a", "blob", []byte("new"))
	model.Settle()
	assert.Equal(t, []string{
		"[{data/0 block /dev/loop0 false}] old unmanaged",
		"[{data/0 block /dev/loop0 false} {data/1 block /dev/loop1 false}] old unmanaged",
		"[{data/0 block /dev/loop0 false} {data/1 block /dev/loop1 true}] new unmanaged",
		"[{data/0 block /dev/loop0 false}] new unmanaged",
	}, seen)
}

func TestSeedRepeatsItsOrder(t *testing.T) {
	history := func(seed uint64) string {
		model, _ := related(t, jujutest.Options{Seed: seed}, idle)
		return fmt.Sprint(model.History())
	}
	first := history(1)
	assert.Equal(t, first, history(1))
	assert.NotEqual(t, first, history(2))
}

func TestWhatJujuRefusesFailsTheTest(t *testing.T) {
	model := jujutest.New(nil, jujutest.Options{})
	for _, app := range []string{"a", "b", "c"} {
		model.Deploy(app, charmOf(t, idle))
	}
	model.Integrate("a:out", "b:in")
	for message, misuse := range map[string]func(){
		"cannot integrate a and c: 2 pairs of endpoints match":                       func() { model.Integrate("a", "c") },
		"cannot integrate c:out and b:in: b:in has a limit of 1":                     func() { model.Integrate("c:out", "b:in") },
		"cannot integrate a:out and b:in: the relation already exists, and is alive": func() { model.Integrate("a:out", "b:in") },
		"cannot deploy a: application already exists":                                func() { model.Deploy("a", charmOf(t, idle)) },
		`unit "a/1" not found`: func() { model.RemoveUnit("a/1") },
	} {
		assert.PanicsWithValue(t, message, misuse)
	}
}
