// Command motd is a charm that keeps a message of the day on its machines.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() { juju.Main(motd{}) }

type motd struct{}

// config is the options of charmcraft.yaml.
type config struct {
	Message    string        `juju:"message"`
	CheckEvery time.Duration `juju:"check-every"`
}

// note serves as the action's parameters, the unit's state and its databag.
type note struct {
	Text string `juju:"note"`
}

// Reconcile runs for every hook, after every action, and on a timer.
func (motd) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var cfg config
	if err := unit.Config(ctx, &cfg); err != nil {
		return juju.Result{}, err
	}
	if cfg.Message == "" {
		return juju.Result{}, juju.Blocked("run: juju config %s message=TEXT", unit.App())
	}
	neighbours, err := exchangeNotes(ctx, unit)
	if err != nil {
		return juju.Result{}, err
	}

	text := cfg.Message + "\n"
	for _, neighbour := range neighbours {
		if neighbour.Err == nil && neighbour.Data.Text != "" {
			text += fmt.Sprintf("%s: %q\n", neighbour.Unit, neighbour.Data.Text)
		}
	}
	if _, err := unit.Host().WriteFile(host.File{Path: "/etc/motd", Data: []byte(text)}); err != nil {
		return juju.Result{}, err
	}
	return juju.Result{
		Status:       juju.Active("neighbours: %d", len(neighbours)),
		RequeueAfter: cfg.CheckEvery,
	}, nil
}

// exchangeNotes publishes this unit's note and reads the others'.
func exchangeNotes(ctx context.Context, unit *juju.Unit) ([]juju.UnitRecord[note], error) {
	peers, err := unit.Relations(ctx, "neighbours")
	if err != nil || len(peers) == 0 { // The first hook comes before the relation.
		return nil, err
	}
	var own note
	if err := unit.State(ctx, &own); err != nil {
		return nil, err
	}
	if err := peers[0].SetUnitData(ctx, own); err != nil {
		return nil, err
	}
	return juju.ReadUnits[note](ctx, peers[0])
}

// Actions lists the actions of charmcraft.yaml.
func (motd) Actions() []juju.Action {
	return []juju.Action{juju.NewAction("set-note", setNote)}
}

// setNote only records what is wanted. The pass that follows publishes it.
func setNote(ctx context.Context, unit *juju.Unit, params note) (note, error) {
	return params, unit.SetState(ctx, params)
}
