package main

import (
	"context"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host/hosttest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, motd{}) }

func TestOneUnit(t *testing.T) {
	out := jujutest.Run(t, jujutest.LoadCharm(t, motd{}, "."), jujutest.State{
		Config:    jujutest.Values{"message": "Welcome"},
		Relations: []jujutest.RelationState{{Endpoint: "neighbours", RemoteUnits: map[string]juju.Bag{"motd/1": {"note": "new disk"}}}},
		Provision: hosttest.Provision,
	}, jujutest.Event{Hook: "config-changed"})

	if text := out.Files["/srv/motd/index.html"]; text != "Welcome\nmotd/1: \"new disk\"\n" {
		t.Errorf("it serves %q, after the error %v", text, out.Err)
	}
}

func deploy(t *testing.T, units int) (*jujutest.Model, *jujutest.Unit) {
	model := jujutest.New(t, jujutest.Options{Provision: hosttest.Provision})
	model.Deploy("motd", jujutest.LoadCharm(t, motd{}, "."), jujutest.WithUnits(units), jujutest.WithConfig(jujutest.Values{"message": "Welcome"}))
	return model, model.Unit("motd/0")
}

func TestARemovedNeighbourIsForgotten(t *testing.T) {
	model, unit := deploy(t, 3)
	model.Settle()
	model.RemoveUnit("motd/2")
	model.Advance(10 * time.Minute)
	if unit.Status() != juju.Active("neighbours: 1") {
		t.Errorf("the status is %v", unit.Status())
	}
}

func TestAKillAtAnyStepLosesNoRestart(t *testing.T) {
	jujutest.KillAtEachStep(t, func(step int) *jujutest.Model {
		model, unit := deploy(t, 1)
		var loaded []byte
		unit.Machine().AddService("motd-web", jujutest.Service{Start: func(context.Context) (err error) {
			loaded, err = afero.ReadFile(unit.Machine().FS(), "/etc/motd-web.conf")
			return err
		}})
		unit.KillAt(step)
		model.Settle()
		model.SetConfig("motd", jujutest.Values{"allow": "10.0.0.0/8"})
		unit.KillAt(step)
		model.Settle()

		if string(loaded) != "A:10.0.0.0/8\nD:*\n" || !unit.Machine().IsActive("motd-web") {
			t.Fatalf("killed at step %d, the server runs with %q", step, loaded)
		}
		return model
	})
}
