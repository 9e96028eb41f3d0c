package slurmd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/juju"
)

func TestStoredFormats(t *testing.T) {
	machinetest.CheckStored(t, allocatedFile, true)
	machinetest.CheckStored(t, tenancyFile, tenancy{Node: "compute-0", Cluster: "secret:abc", WithController: true})
	machinetest.CheckStored(t, detectionFile, detection{Output: "NodeName=a CPUs=2\n", GPUFiles: []string{"/dev/nvidia0"}})
	machinetest.CheckStored(t, inServiceFile, "Q2W slurmctld:1 10.0.0.2 CPUs=2")
}

func TestUnitStateFormat(t *testing.T) {
	var state unitState
	require.NoError(t, juju.Bag{
		"v1-instance": "Q2W", "v1-configured": "true", "v1-overrides": "Weight=2", "v1-real-memory": "900", "v1-drain-timeout": "1h",
		"v1-idle-memory-check": "on", "v1-health-check-command": "nhc", "v1-health-drain-limit": "2", "v1-node-metadata": "a=b",
	}.Decode(&state))
	assert.Equal(t, unitState{"Q2W", true, "Weight=2", 900, inventory{}, false, false, lastGood{"1h", "on", "nhc", "2", "a=b"}}, state)

	require.NoError(t, juju.Bag{"v1-hardware": `{"parameters":"CPUs=2","auto-detect":"nvml","gpu-files":["/dev/nvidia0"]}`}.Decode(&state))
	assert.Equal(t, inventory{Parameters: "CPUs=2", AutoDetect: "nvml", GPUFiles: []string{"/dev/nvidia0"}}, state.Hardware)

	require.NoError(t, juju.Bag{"v1-had-gpus": "true"}.Decode(&state))
	assert.True(t, state.HadGPUs)
}
