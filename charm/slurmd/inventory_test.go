package slurmd_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// rebootWithGPUs leaves that many device files, which slurmd -C does not see, as before Slurm 24.11.
func (c cluster) rebootWithGPUs(t *testing.T, count int) {
	require.NoError(t, c.machine.Juju.FS().RemoveAll("/dev"))
	c.machine.WriteFile("/dev/nvidiactl", "")
	for i := range count {
		c.machine.WriteFile(fmt.Sprint("/dev/nvidia", i), "")
	}
	c.machine.Reboot()
	c.Advance(5 * time.Minute)
}

func (c cluster) slurmConf() string {
	return c.Machine(clustertest.Controller).ReadFile("/etc/slurm/slurm.conf")
}

func TestGPUsThatSlurmDoesNotDetectAreDefined(t *testing.T) {
	c := newCluster(t, nil)
	c.rebootWithGPUs(t, 2)
	assert.Contains(t, c.slurmConf(), "Gres=gpu:2")
	assert.Contains(t, c.published("gres"), "File=/dev/nvidia")
	assert.Equal(t, "active: node compute-0 is ready", c.Status(unit))

	c.Run(unit, "set-node-config", values{"parameters": "Gres=nic:1"})
	c.untilStatus(unit, "is ready, without its GPUs; to define them, add gpu:2 to the Gres of set-node-config")
	c.Run(unit, "set-node-config", values{"parameters": "Gres=gpu:0"})
	c.Advance(5 * time.Minute)
	assert.Equal(t, "active: node compute-0 is ready", c.Status(unit))
	assert.NotContains(t, c.published("gres"), "gpu")
}

func TestRefreshDefinesNoGPUsOnANodeInService(t *testing.T) {
	c := newCluster(t, nil)
	require.NoError(t, c.Model.Unit(unit).Exec(func(ctx context.Context, env juju.Environment) error {
		_, err := env.Tools.Call(ctx, juju.ToolCall{Name: "state-delete", Args: []string{"v1-defines-gpu-files"}})
		return err
	}))
	c.rebootWithGPUs(t, 2)
	assert.NotContains(t, c.slurmConf(), "Gres=")
	assert.Contains(t, c.Status(unit), "is ready, without its GPUs")

	c.Run(unit, "node-configured", nil)
	c.Until("the GPUs are defined", func() bool { return strings.Contains(c.slurmConf(), "Gres=gpu:2") })
}

func TestNodeThatLostAGPUKeepsItsDefinitionAndStaysOut(t *testing.T) {
	c := newCluster(t, nil)
	c.rebootWithGPUs(t, 4)
	before := c.slurmConf()
	c.rebootWithGPUs(t, 3)
	job := c.Submit()
	c.Run(unit, "set-node-config", values{"reset": true})
	c.Advance(10 * time.Minute)
	assert.Equal(t, before, c.slurmConf())
	assert.Equal(t, slurm.Pending, c.Job(job).State)
	assert.Equal(t, "waiting: this machine has lost 1 of 4 GPUs; repair it, or run `juju run compute/0 node-configured` to accept that", c.Status(unit))
	assert.Equal(t, "false", c.Run(unit, "check-health", nil)["healthy"])

	c.Run(unit, "node-configured", nil)
	c.UntilJob(job, slurm.Running)
	assert.Contains(t, c.slurmConf(), "Gres=gpu:3")
}

func TestNodeReturnsOnceALateDriverFindsItsGPUs(t *testing.T) {
	c := newCluster(t, nil)
	c.rebootWithGPUs(t, 1)
	c.rebootWithGPUs(t, 0)
	require.True(t, c.drained())
	c.machine.WriteFile("/dev/nvidia0", "")
	c.UntilIdle(node)
	c.untilStatus(clustertest.Controller, "active: 1 node")
}

func TestNodeThatLostMemoryLeavesItsPartitionsShareAlone(t *testing.T) {
	c := newCluster(t, values{"idle-memory-check": "off"})
	before := c.slurmConf()
	require.Contains(t, before, "DefMemPerCPU=3724")
	c.machine.Resize(4, 8000)
	c.Advance(10 * time.Minute)
	assert.Equal(t, before, c.slurmConf())
	assert.True(t, c.drained())
	assert.Contains(t, c.Status(unit), "has lost 8000 of 16000 MiB of memory")

	c.machine.Resize(4, 16000)
	c.UntilIdle(node)
}

func TestNodeThatIsNotYetConfiguredFollowsItsHardware(t *testing.T) {
	c := newCluster(t, values{"default-node-state": "down"})
	c.machine.Resize(2, 8000)
	c.Advance(5 * time.Minute)
	assert.Equal(t, 2, c.Node(node).CPUs)
}
