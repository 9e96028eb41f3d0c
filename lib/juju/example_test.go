package juju_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const webYAML = `
name: web
requires:
  db: database
config:
  options:
    timeout: {type: string, default: 30s}
actions:
  add:
    params:
      amount: {type: integer}
`

// run runs a charm once in the simulator, where a real one would be given to [juju.Main].
func run(charm juju.Charm, state jujutest.State, event jujutest.Event) jujutest.Outcome {
	return jujutest.Run(nil, jujutest.NewCharm(nil, charm, webYAML), state, event)
}

func Example() {
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		var config struct {
			Timeout time.Duration `juju:"timeout"`
		}
		if err := unit.Config(ctx, &config); err != nil {
			return juju.Result{}, err
		}
		unit.SetPorts(juju.TCP(80))
		return juju.Result{Status: juju.Active("the timeout is %s", config.Timeout)}, nil
	})

	for _, timeout := range []string{"90s", "soon"} {
		out := run(charm, jujutest.State{Config: jujutest.Values{"timeout": timeout}}, jujutest.Event{Hook: "config-changed"})
		fmt.Println(out.Status.String(), out.Ports)
	}
	// Output:
	// active: the timeout is 1m30s [80/tcp]
	// blocked: invalid timeout: "soon" is not a duration such as 90s or 1h30m []
}

func ExampleEncode() {
	bag, err := juju.Encode(struct {
		Port  int      `juju:"port"`
		Hosts []string `juju:"hosts"`
		Name  string   `juju:"name,json"`
		Limit int      `juju:"limit,omitempty"`
	}{Port: 8080, Hosts: []string{"a", "b"}, Name: "db"})
	fmt.Println(bag, err)
	// Output: map[hosts:["a","b"] name:"db" port:8080] <nil>
}

func ExampleReadUnits() {
	type server struct {
		Port int `juju:"port"`
	}
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		db, err := unit.Relation(ctx, "db")
		if errors.Is(err, juju.ErrRelationNotFound) {
			return juju.Result{}, juju.Blocked("integrate a database")
		}
		if err != nil {
			return juju.Result{}, err
		}
		servers, err := juju.ReadUnits[server](ctx, db)
		for _, s := range servers {
			fmt.Println(s.Unit, s.Data.Port, s.Err)
		}
		return juju.Result{}, err
	})

	run(charm, jujutest.State{Relations: []jujutest.RelationState{
		{Endpoint: "db", RemoteUnits: map[string]juju.Bag{"pg/0": {"port": "5432"}, "pg/1": {"port": "many"}}},
	}}, jujutest.Event{Hook: "update-status"})
	// Output:
	// pg/0 5432 <nil>
	// pg/1 0 cannot decode "port": "many" is not a whole number
}

func ExampleRelation_Membership() {
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		relations, err := unit.Relations(ctx, "db")
		if err != nil || len(relations) == 0 {
			return juju.Result{}, err
		}
		view, err := relations[0].Membership(ctx)
		return juju.Result{Status: juju.Active("pg/1 is %s", view.State("pg/1"))}, err
	})
	model := jujutest.New(nil, jujutest.Options{})
	model.Deploy("web", jujutest.NewCharm(nil, charm, webYAML))
	model.Deploy("pg", jujutest.NewCharm(nil, nil, "{name: pg, provides: {db: database}}"), jujutest.WithUnits(2))
	model.Integrate("web", "pg")
	model.Settle()
	fmt.Println(model.Unit("web/0").Status().Message)

	// No hook tells of this unit's removal, since its machine is off.
	model.Unit("pg/1").Machine().PowerOff()
	model.RemoveUnit("pg/1")
	model.Advance(5 * time.Minute)
	fmt.Println(model.Unit("web/0").Status().Message)
	// Output:
	// pg/1 is present
	// pg/1 is leaving
}

func ExampleUnit_AddSecret() {
	type login struct {
		Password string `juju:"password"`
	}
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		secret, err := unit.Secret(ctx, "login")
		if errors.Is(err, juju.ErrSecretNotFound) {
			secret, err = unit.AddSecret(ctx, juju.SecretSpec{Label: "login"}, login{Password: "an example"})
		}
		if err != nil {
			return juju.Result{}, err
		}
		db, err := unit.Relation(ctx, "db")
		if err != nil {
			return juju.Result{}, err
		}
		return juju.Result{}, errors.Join(secret.Grant(ctx, db), db.SetAppData(ctx, juju.Bag{"login": secret.ID}))
	})

	out := run(charm, jujutest.State{Leader: true, Relations: []jujutest.RelationState{{Endpoint: "db", RemoteApp: "pg"}}},
		jujutest.Event{Hook: "db-relation-created"})
	fmt.Println(out.Secrets[0].Grants, out.Secrets[0].ID == out.Relations[0].AppData["login"])
	// Output: [pg] true
}

type total struct {
	Amount int `juju:"amount"`
}

// adder shows a total, to which its action adds.
type adder struct{}

func (adder) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var sum total
	err := unit.State(ctx, &sum)
	return juju.Result{Status: juju.Active("the total is %d", sum.Amount)}, err
}

func (adder) Actions() []juju.Action {
	return []juju.Action{juju.NewAction("add", func(ctx context.Context, unit *juju.Unit, params total) (total, error) {
		var sum total
		if err := unit.State(ctx, &sum); err != nil {
			return sum, err
		}
		sum.Amount += params.Amount
		return sum, unit.SetState(ctx, sum)
	})}
}

func ExampleNewAction() {
	out := run(adder{}, jujutest.State{Stored: juju.Bag{"amount": "40"}}, jujutest.Event{Action: "add", Params: jujutest.Values{"amount": 2}})
	fmt.Println(out.Action.Results, out.Status.Message)
	// Output: map[amount:42] the total is 42
}
