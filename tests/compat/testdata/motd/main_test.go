package main

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, motd{}) }

func TestOneUnit(t *testing.T) {
	out := jujutest.Run(t, jujutest.LoadCharm(t, motd{}, "."), jujutest.State{
		Config: jujutest.Values{"message": "Welcome"},
		Relations: []jujutest.RelationState{
			{Endpoint: "neighbours", RemoteUnits: map[string]juju.Bag{"motd/1": {"note": "new disk"}}},
		},
	}, jujutest.Event{Hook: "config-changed"})

	assert.Equal(t, juju.Active("neighbours: 1"), out.Status)
	assert.Equal(t, "Welcome\nmotd/1: \"new disk\"\n", out.Files["/etc/motd"])
}

func TestNoteSpreadsAndEditsAreUndone(t *testing.T) {
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("motd", jujutest.LoadCharm(t, motd{}, "."), jujutest.WithUnits(3),
		jujutest.WithConfig(jujutest.Values{"message": "Welcome", "check-every": "1m"}))
	model.RunAction("motd/2", "set-note", jujutest.Values{"note": "new disk"})
	model.Settle()

	disk := model.Unit("motd/0").Machine().FS()
	assert.NoError(t, disk.Remove("/etc/motd"))
	model.Advance(time.Minute)

	text, _ := afero.ReadFile(disk, "/etc/motd")
	assert.Equal(t, "Welcome\nmotd/2: \"new disk\"\n", string(text))
}
