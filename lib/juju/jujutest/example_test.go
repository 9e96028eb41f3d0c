package jujutest_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const greeterYAML = `
name: greeter
peers:
  friends: greeter-friends
config:
  options:
    greeting: {type: string, default: hello}
`

type greeting struct {
	Text string `juju:"greeting"`
}

// greet tells its peers the configured greeting, and counts them in its status.
func greet(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var config greeting
	if err := unit.Config(ctx, &config); err != nil {
		return juju.Result{}, err
	}
	friends, err := unit.Relation(ctx, "friends")
	if errors.Is(err, juju.ErrRelationNotFound) {
		return juju.Result{Status: juju.Waiting("no peers yet")}, nil
	}
	if err != nil {
		return juju.Result{}, err
	}
	units, err := friends.Units(ctx)
	if err != nil {
		return juju.Result{}, err
	}
	return juju.Result{Status: juju.Active("%s to %d", config.Text, len(units))}, friends.SetUnitData(ctx, config)
}

// In a test, pass t in place of nil.
func ExampleRun() {
	charm := jujutest.NewCharm(nil, juju.ReconcileFunc(greet), greeterYAML)

	out := jujutest.Run(nil, charm, jujutest.State{
		Config:    jujutest.Values{"greeting": "hi"},
		Relations: []jujutest.RelationState{{Endpoint: "friends", RemoteUnits: map[string]juju.Bag{"greeter/1": nil}}},
	}, jujutest.Event{Hook: "config-changed"})

	fmt.Println(out.Status.String())
	fmt.Println(out.Relations[0].UnitData)
	// Output:
	// active: hi to 1
	// map[greeting:hi]
}

func ExampleModel() {
	model := jujutest.New(nil, jujutest.Options{Juju: jujutest.Juju3})
	model.Deploy("greeter", jujutest.NewCharm(nil, juju.ReconcileFunc(greet), greeterYAML), jujutest.WithUnits(3))
	model.Settle()
	fmt.Println(model.Unit("greeter/0").Status().String())

	model.RemoveUnit("greeter/2")
	model.Settle()
	fmt.Println(model.Unit("greeter/0").Status().String())
	// Output:
	// active: hello to 2
	// active: hello to 1
}

func ExampleModel_Advance() {
	poll := juju.ReconcileFunc(func(context.Context, *juju.Unit) (juju.Result, error) {
		return juju.Result{RequeueAfter: 2 * time.Minute}, nil
	})
	model := jujutest.New(nil, jujutest.Options{})
	model.Deploy("poller", jujutest.NewCharm(nil, poll, "name: poller"))

	model.Advance(6 * time.Minute)

	fmt.Println(model.Unit("poller/0").Hooks())
	// Output: [install leader-elected config-changed start tick tick update-status tick]
}

func ExampleUnit_KillAt() {
	model := jujutest.New(nil, jujutest.Options{})
	model.Deploy("greeter", jujutest.NewCharm(nil, juju.ReconcileFunc(greet), greeterYAML))
	model.Unit("greeter/0").KillAt(3)

	model.Settle()

	for _, run := range model.History()[:2] {
		fmt.Println(run)
	}
	// Output:
	// 00:00:00 greeter/0 install: the process was killed: context canceled
	// 00:00:00 greeter/0 install
}
