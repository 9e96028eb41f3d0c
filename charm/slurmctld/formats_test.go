package slurmctld

import (
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/lib/juju"
)

// assertReadWhole decodes each bag of a fixture into its type, and finds nothing missing when it is encoded again.
func assertReadWhole(t *testing.T, path string, types map[string]any) {
	t.Helper()
	fixture, err := os.ReadFile(path)
	require.NoError(t, err)
	var bags map[string]juju.Bag
	require.NoError(t, json.Unmarshal(fixture, &bags))
	for name, value := range types {
		require.NoError(t, bags[name].Decode(value))
		again, err := juju.Encode(value)
		require.NoError(t, err)
		// Juju stores no empty value.
		maps.DeleteFunc(again, func(_, value string) bool { return value == "" })
		assert.Equal(t, bags[name], again)
	}
}

func TestBagsOfVersion1AreReadWhole(t *testing.T) {
	assertReadWhole(t, "testdata/bags-v1.json", map[string]any{
		"peer-app": &peers.App{}, "peer-unit": &peers.Announcement{}, "peer-app-shared": &peers.App{}, "peer-unit-shared": &peers.Announcement{}, "unit-state": &nodes.UnitState{},
	})
}

func TestBagsOfVersion2AreReadWhole(t *testing.T) {
	assertReadWhole(t, "testdata/bags-v2.json", map[string]any{
		"peer-app": &peers.App{}, "peer-unit": &peers.Announcement{}, "peer-standby": &peers.Announcement{},
		"problem": &peers.Problem{}, "remembered": &peers.Remembered{}, "compute-state": &removal.Neighbours{},
	})
}
