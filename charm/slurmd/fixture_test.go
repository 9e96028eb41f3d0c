package slurmd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/lib/juju"
)

func TestUnitStateFormat(t *testing.T) {
	var state unitState
	require.NoError(t, juju.Bag{
		"v1-instance": "Q2W", "v1-configured": "true", "v1-overrides": "Weight=2", "v1-real-memory": "900", "v1-drain-timeout": "1h",
		"v1-idle-memory-check": "on", "v1-health-check-command": "nhc", "v1-health-drain-limit": "2", "v1-node-metadata": "a=b",
	}.Decode(&state))
	assert.Equal(t, unitState{"Q2W", hardware.Accepted{Configured: true, Overrides: "Weight=2", RealMemory: 900}, lastGood{"1h", "on", "nhc", "2", "a=b", "", ""}, ""}, state)

	require.NoError(t, juju.Bag{"v1-hardware": `{"parameters":"CPUs=2","auto-detect":"nvml","gpu-files":["/dev/nvidia0"]}`}.Decode(&state))
	assert.Equal(t, hardware.Inventory{Parameters: "CPUs=2", AutoDetect: "nvml", GPUFiles: []string{"/dev/nvidia0"}}, state.Hardware)

	require.NoError(t, juju.Bag{"v1-had-gpus": "true"}.Decode(&state))
	assert.True(t, state.HadGPUs)

	require.NoError(t, juju.Bag{"v1-node-name": "r1n01", "v1-node-config": "Weight=3", "v1-gres-config": `["Name=fpga"]`, "v1-ssh-access": "jobs"}.Decode(&state))
	assert.Equal(t, []string{"r1n01", "Weight=3", "Name=fpga", "jobs"}, []string{state.NodeName, state.NodeConfig, state.GresConfig[0], state.SSHAccess})
}
