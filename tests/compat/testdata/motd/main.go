// Command motd is a charm that keeps a message of the day on its machines, and serves it.
package main

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() { juju.Main(motd{}) }

type motd struct{}

// config is the options of charmcraft.yaml.
type config struct {
	Message    string        `juju:"message"`
	Allow      netip.Prefix  `juju:"allow"`
	CheckEvery time.Duration `juju:"check-every"`
}

// note serves as the action's parameters, the unit's state and its databag.
type note struct {
	Text string `juju:"note"`
}

// Reconcile runs for every hook, after every action, and on a timer.
func (motd) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	server := systemd.Service{Host: unit.Host(), Name: "motd-web"}
	if leaving, _ := unit.TearingDown(ctx); leaving {
		return juju.Result{}, server.Remove(ctx)
	}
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
	if _, err := unit.Host().WriteFile(host.File{Path: "/srv/motd/index.html", Data: []byte(text)}); err != nil {
		return juju.Result{}, err
	}
	result := juju.Result{Status: juju.Active("neighbours: %d", len(neighbours)), RequeueAfter: cfg.CheckEvery}
	return result, serve(ctx, unit, server, cfg.Allow)
}

func serve(ctx context.Context, unit *juju.Unit, server systemd.Service, allow netip.Prefix) error {
	if err := apt.Ensure(ctx, unit.HostWithProxy(), "busybox"); err != nil {
		return err
	}
	if _, err := users.Ensure(ctx, unit.Host(), users.User{Name: "motd"}); err != nil {
		return err
	}
	unit.SetPorts(juju.TCP(8080))
	_, err := server.Ensure(ctx, systemd.Spec{
		Description: "The message of the day",
		Command:     "/usr/bin/busybox httpd -f -p 0.0.0.0:8080 -h /srv/motd -c /etc/motd-web.conf",
		Settings:    []string{"User=motd"},
		Restart:     []host.File{{Path: "/etc/motd-web.conf", Data: fmt.Appendf(nil, "A:%s\nD:*\n", allow)}},
	})
	return err
}

// exchangeNotes publishes this unit's note and reads the others'.
func exchangeNotes(ctx context.Context, unit *juju.Unit) ([]juju.UnitRecord[note], error) {
	peers, err := unit.OptionalRelation(ctx, "neighbours")
	if peers == nil { // The first hook comes before the relation.
		return nil, err
	}
	var own note
	if err := unit.State(ctx, &own); err != nil {
		return nil, err
	}
	if err := peers.SetUnitData(ctx, own); err != nil {
		return nil, err
	}
	return juju.ReadUnits[note](ctx, peers)
}

// Actions lists the actions of charmcraft.yaml.
func (motd) Actions() []juju.Action {
	return []juju.Action{juju.NewAction("set-note", setNote)}
}

// setNote only records what is wanted. The pass that follows publishes it.
func setNote(ctx context.Context, unit *juju.Unit, params note) (note, error) {
	return params, unit.SetState(ctx, params)
}
