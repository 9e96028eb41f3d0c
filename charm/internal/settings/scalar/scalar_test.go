package scalar_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
)

func TestNodeList(t *testing.T) {
	for text, want := range map[string]string{
		"node-[1,2]":                  "node-1 node-2",
		"gpu-[001-002,004],cpu-[1-2]": "gpu-001 gpu-002 gpu-004 cpu-1 cpu-2",
		"\ufeffCompute/3, compute-3\r\n# spare\r\nr[1-2]n[1]": "compute/3 compute-3 r1n1 r2n1",
	} {
		names, err := scalar.NodeList("nodes", text)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(names, " "))
	}
	for _, text := range []string{"", "all", "al[l]", "--help", "n[1-9999999]", "n[2-1]", "state=idle"} {
		_, err := scalar.NodeList("nodes", text)
		assert.ErrorContains(t, err, "nodes: ", "%q", text)
	}
}

func TestLimit(t *testing.T) {
	for text, want := range map[string]int{"25%": 2, "1 %": 1, "3": 3, "100%": 10} {
		limit, err := scalar.Limit("limit", text)
		require.NoError(t, err)
		assert.Equal(t, want, limit.Of(10), text)
	}
	for _, text := range []string{"", "-1", "101%", "NaN%", "half"} {
		_, err := scalar.Limit("limit", text)
		assert.Error(t, err, text)
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "\ufeff2D 12h\r\n": 60 * time.Hour, "7d": 168 * time.Hour, "0": 0, "3650d": 87600 * time.Hour,
	} {
		got, valid := scalar.Duration(text)
		assert.True(t, valid, "%q", text)
		assert.Equal(t, want, got, "%q", text)
	}
	for _, text := range []string{"", "none", "5", "-1h", "1.5d", "d", "3651d", "3650d1s", "99999999h"} {
		_, valid := scalar.Duration(text)
		assert.False(t, valid, "%q", text)
	}
}

func TestTimeoutMayHaveNoLimit(t *testing.T) {
	for text, want := range map[string]time.Duration{"": scalar.NoTimeout, "None": scalar.NoTimeout, "1h": time.Hour} {
		got, valid := scalar.Timeout(text)
		assert.True(t, valid, "%q", text)
		assert.Equal(t, want, got, "%q", text)
	}
	_, valid := scalar.Timeout("soon")
	assert.False(t, valid)
}
