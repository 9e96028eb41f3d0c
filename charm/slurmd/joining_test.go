package slurmd_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const newcomer = "compute/1"

// addUnitUnseen adds a unit that the controller cannot add to Slurm until the returned function is called.
func (c cluster) addUnitUnseen() (restore func()) {
	head := c.Machine(clustertest.Controller)
	c.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Machine == head {
			return slurmtest.Unreachable
		}
		return slurmtest.NoFault
	}
	c.Model.AddUnit("compute")
	c.Advance(time.Minute)
	return func() { c.Fault = nil }
}

func (c cluster) passesOf(unit string) (passes int) {
	for _, run := range c.Model.History() {
		if run.Unit == unit && run.ToolCalls > 0 && run.Name != "update-status" {
			passes++
		}
	}
	return passes
}

func TestJoiningUnitMakesNoPassUntilItsNodeIsInService(t *testing.T) {
	c := newCluster(t, nil)
	restore := c.addUnitUnseen()
	before := c.passesOf(newcomer)
	c.Advance(5 * time.Minute)
	assert.Equal(t, before, c.passesOf(newcomer))
	assert.Contains(t, c.Status(newcomer), "waiting: slurmd is not up yet")

	restore()
	c.UntilIdle("compute-1")
	c.Advance(25 * time.Second)
	assert.Equal(t, "active: node compute-1 is ready", c.Status(newcomer))
}

func TestJoiningUnitFallsBackOnItsTimerIfNoWatcherStarts(t *testing.T) {
	c := newCluster(t, nil)
	c.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == newcomer && op.Name == "slurmd" {
			c.Machine(newcomer).Juju.Install("systemd-run", host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
				return host.Output{ExitCode: 1}, nil
			}))
		}
	}
	restore := c.addUnitUnseen()
	assert.Greater(t, c.passesOf(newcomer), 10)
	restore()
	c.UntilIdle("compute-1")
	c.Advance(25 * time.Second)
	assert.Equal(t, "active: node compute-1 is ready", c.Status(newcomer))
}

func TestJoiningUnitStartsASlurmdThatWasStopped(t *testing.T) {
	c := newCluster(t, nil)
	c.addUnitUnseen()
	machine := c.Machine(newcomer)
	_, err := machine.Juju.Run("systemctl", "stop", "slurmd")
	require.NoError(t, err)
	require.False(t, machine.System.Starting("slurmd"))
	c.Advance(25 * time.Second)
	assert.True(t, machine.System.Starting("slurmd"))
}

func TestJoiningUnitsStatusFollowsALongWait(t *testing.T) {
	c := newCluster(t, nil)
	c.addUnitUnseen()
	c.Machine(newcomer).Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if cmd.Name == "journalctl" {
				return host.Output{Stdout: []byte("fatal: no spool directory\n")}, nil
			}
			return next.Run(ctx, cmd)
		})
	})
	c.Advance(3 * time.Minute)
	assert.Contains(t, c.Status(newcomer), "no spool directory")
}
