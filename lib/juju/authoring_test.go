package juju_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func authored(t *testing.T, metadata string, reconcile func(context.Context, *juju.Unit) (juju.Result, error)) jujutest.Charm {
	return jujutest.NewCharm(t, juju.ReconcileFunc(reconcile), "name: app\n"+metadata)
}

func deployAuthored(t *testing.T, charm jujutest.Charm, options ...jujutest.DeployOption) *jujutest.Model {
	model := jujutest.New(t, jujutest.Options{UpdateStatus: -1})
	model.Deploy("app", charm, options...)
	model.Settle()
	t.Cleanup(func() { assert.Empty(t, model.Failures()) })
	return model
}

func TestAStatusAsTheErrorKeepsTheTimerAndTheWrappersWords(t *testing.T) {
	var problem error
	passes := 0
	model := deployAuthored(t, authored(t, "", func(context.Context, *juju.Unit) (juju.Result, error) {
		passes++
		if problem != nil {
			return juju.Result{}, problem
		}
		return juju.Result{RequeueAfter: time.Minute}, nil
	}))
	problem = fmt.Errorf("database: %w", errors.Join(juju.Waiting("later"), juju.Blocked("no password")))
	passes = 0
	model.Advance(5 * time.Minute)
	assert.Equal(t, 5, passes)
	assert.Equal(t, juju.Blocked("database: no password"), model.Unit("app/0").Status())
}

func TestAStalledPassDoesNotPutOffTheNext(t *testing.T) {
	passes := 0
	model := deployAuthored(t, authored(t, "", func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		passes++
		return juju.Result{RequeueAfter: 10 * time.Second, Stalled: true}, unit.Host().Clock.Sleep(ctx, 20*time.Second)
	}))
	model.Advance(5 * time.Minute)
	passes = 0
	model.Advance(5 * time.Minute)
	assert.Equal(t, 10, passes)
}

func TestReadUnitsLeavesOutARemovedPeer(t *testing.T) {
	seen := map[string]int{}
	model := deployAuthored(t, authored(t, "peers: {p: p}", func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		peers, err := unit.OptionalRelation(ctx, "p")
		if peers != nil {
			records, _ := juju.ReadUnits[juju.Bag](ctx, peers)
			seen[unit.Name()] = len(records)
		}
		return juju.Result{RequeueAfter: time.Minute}, err
	}), jujutest.WithUnits(3))
	model.RemoveUnit("app/2")
	model.Advance(2 * time.Minute)
	assert.Equal(t, 1, seen["app/0"])
}

func TestAMisspeltNameIsAnError(t *testing.T) {
	out := jujutest.Run(t, authored(t, "requires: {db: db}\nstorage: {data: {type: block}}\nresources: {blob: {filename: b}}", func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		_, err := unit.Relations(ctx, "bd")
		assert.EqualError(t, err, `the charm has no endpoint "bd"`)
		_, err = unit.Storage(ctx, "date")
		assert.EqualError(t, err, `the charm has no storage "date"`)
		_, err = unit.Resource(ctx, "blub")
		assert.EqualError(t, err, `the charm has no resource "blub"`)
		_, err = unit.Resource(ctx, "blob")
		assert.ErrorIs(t, err, juju.ErrResourceNotSupplied)
		_, err = unit.Relations(ctx, "db")
		return juju.Result{}, err
	}), jujutest.State{}, jujutest.Event{Hook: "start"})
	assert.NoError(t, out.Err)
}

type limits struct {
	MaxSize int           `juju:"max-size"`
	Wait    time.Duration `juju:"wait,omitempty"`
}

type nested struct {
	Options limits            `juju:"opts"`
	Others  map[string]limits `juju:"others,omitempty"`
	List    []*limits         `juju:"list,omitempty"`
}

type echoing struct{ juju.ReconcileFunc }

func (echoing) Actions() []juju.Action {
	return []juju.Action{juju.NewAction("echo", func(_ context.Context, _ *juju.Unit, params nested) (nested, error) { return params, nil })}
}

func TestTagsCountInNestedStructs(t *testing.T) {
	value := nested{Options: limits{9, time.Minute}, Others: map[string]limits{"a": {MaxSize: 1}}, List: []*limits{{MaxSize: 2}, nil}}
	bag, err := juju.Encode(value)
	require.NoError(t, err)
	assert.Equal(t, juju.Bag{"opts": `{"max-size":9,"wait":"1m0s"}`, "others": `{"a":{"max-size":1}}`, "list": `[{"max-size":2},null]`}, bag)
	var decoded nested
	require.NoError(t, bag.Decode(&decoded))
	assert.Equal(t, value, decoded)
	var released nested
	require.NoError(t, juju.Bag{"opts": `{"MaxSize":9,"Wait":60000000000}`}.Decode(&released), "as the first release stored it")
	assert.Equal(t, value.Options, released.Options)
	assert.ErrorContains(t, juju.Bag{"opts": `{"max-size":"big"}`}.Decode(&decoded), `"opts": cannot decode "max-size": "big" is not a whole number`)

	charm := jujutest.NewCharm(t, echoing{func(context.Context, *juju.Unit) (juju.Result, error) { return juju.Result{}, nil }},
		"name: app\nactions: {echo: {params: {opts: {type: object, properties: {wait: {default: 5s}}}}}}")
	out := jujutest.Run(t, charm, jujutest.State{}, jujutest.Event{Action: "echo", Params: jujutest.Values{"opts": jujutest.Values{"max-size": 9}}})
	assert.Equal(t, map[string]string{"opts.max-size": "9", "opts.wait": "5s"}, out.Action.Results)
}

func TestASecretFollowsItsSpecAndEachRevisionExpiresOnce(t *testing.T) {
	spec := juju.SecretSpec{Label: "token", Lifetime: time.Hour}
	var expired []int
	model := deployAuthored(t, authored(t, "", func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		secret, err := unit.EnsureSecret(ctx, spec, juju.Bag{"token": "first"})
		if err == nil && secret.Expired() {
			expired = append(expired, secret.ExpiredRevision())
			err = secret.Set(ctx, juju.Bag{"token": fmt.Sprint("after ", expired)})
		}
		return juju.Result{}, err
	}))
	spec.Description = "A token"
	spec.Rotate = juju.RotateYearly
	model.Advance(150 * time.Minute)
	assert.Equal(t, []int{1, 2}, expired)
	secret := model.Secrets()[0]
	assert.Equal(t, []any{"A token", juju.RotateYearly, 30 * time.Minute}, []any{secret.Description, secret.Rotate, secret.Expire.Sub(model.Clock().Now())})
}

func TestRunMakesItsEventTrue(t *testing.T) {
	charm := authored(t, "storage: {data: {type: filesystem}}\nresources: {blob: {filename: b}}\nprovides: {web: http}", func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		secret, secretErr := unit.Secret(ctx, "token")
		storage, storageErr := unit.Storage(ctx, "data")
		network, networkErr := unit.Network(ctx, "web")
		_, resourceErr := unit.Resource(ctx, "blob")
		status := juju.Active("%t %t %t %s %s", secret.RotationDue(), secret.Expired(), storage[0].Detaching, network.IngressAddress(), unit.Principal())
		return juju.Result{Status: status}, errors.Join(secretErr, storageErr, networkErr, resourceErr)
	})
	state := jujutest.State{
		Leader: true, Secrets: []jujutest.Secret{{Owner: "app", Label: "token", Content: juju.Bag{"token": "a"}}},
		Storage: []juju.Storage{{ID: "data/7"}}, Resources: map[string][]byte{"blob": nil}, Address: "192.0.2.7", Principal: "db/3",
	}
	for hook, want := range map[string]string{"secret-rotate": "true false false", "secret-expired": "false true false", "data-storage-detaching": "false false true"} {
		assert.Equal(t, want+" 192.0.2.7 db/3", jujutest.Run(t, charm, state, jujutest.Event{Hook: hook}).Status.Message, hook)
	}
	assert.PanicsWithValue(t, "cannot run confg-changed: Juju has no such hook", func() { jujutest.Run(nil, charm, state, jujutest.Event{Hook: "confg-changed"}) })
}
