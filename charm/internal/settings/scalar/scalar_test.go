package scalar_test

import (
	"strings"
	"testing"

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
