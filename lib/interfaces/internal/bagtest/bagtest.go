// Package bagtest holds a databag's type to a fixture.
package bagtest

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

// Check requires that testdata/NAME.json reads as want, and that want is written with each of its pairs.
func Check[T any](t *testing.T, name string, want T) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	var fixture juju.Bag
	require.NoError(t, json.Unmarshal(data, &fixture))

	var got T
	require.NoError(t, fixture.Decode(&got))
	assert.Equal(t, want, got)
	written, err := juju.Encode(want)
	require.NoError(t, err)
	assert.Subset(t, written, fixture)
}
