package slurmd_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// A daemonFault changes what a program prints on the compute machine.
type daemonFault func(cmd host.Command, out host.Output) host.Output

func lostSocket(cmd host.Command, out host.Output) host.Output {
	if cmd.Name != "scontrol" || slices.Contains(cmd.Args, "listjobs") {
		return out
	}
	return host.Output{ExitCode: 1, Stderr: []byte("scontrol: error: failed to connect to any sack sockets\nslurm_load_ctl_conf error: Protocol authentication error\n")}
}

func missedReconfigure(cmd host.Command, out host.Output) host.Output {
	out = otherHash(cmd, out)
	out.Stdout = bytes.ReplaceAll(out.Stdout, []byte("muster_conf="), []byte("muster_conf=0"))
	return out
}

func refusedSignature(cmd host.Command, out host.Output) host.Output {
	if cmd.Name != "scontrol" || slices.Contains(cmd.Args, "listjobs") {
		return out
	}
	return host.Output{ExitCode: 1, Stderr: []byte("slurm_load_ctl_conf error: Protocol authentication error\n")}
}

func otherHash(cmd host.Command, out host.Output) host.Output {
	if cmd.Name == "scontrol" && slices.Contains(cmd.Args, "config") {
		out.Stdout = append([]byte("HASH_VAL                = Different Ours=0x1c0ffee Slurmctld=0x2decaf\n"), out.Stdout...)
	}
	return out
}

func refusedReconfigure(cmd host.Command, out host.Output) host.Output {
	if cmd.Name == "journalctl" {
		out.Stdout = []byte("Triggering reconfigure\nfatal: plugstack.conf: no such plugin\nResuming operation, reconfigure failed.\n")
	}
	return out
}

// breakDaemon applies a fault for as long as lasts says.
func (c cluster) breakDaemon(fault daemonFault, lasts func() bool) {
	c.machine.Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			out, err := next.Run(ctx, cmd)
			if err == nil && lasts() {
				out = fault(cmd, out)
			}
			return out, err
		})
	})
}

// countRestarts returns how often slurmd has been restarted from now on.
func (c cluster) countRestarts() func() int {
	before := len(c.machine.System.Changes)
	return func() (n int) {
		for _, change := range c.machine.System.Changes[before:] {
			if change == "restart slurmd" {
				n++
			}
		}
		return n
	}
}

var curableFaults = map[string]daemonFault{"slurmd does not sign": lostSocket, "slurmd has another slurm.conf": missedReconfigure}

func TestSlurmdThatCannotSignIsRestartedOnceUnderItsJob(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Advance(time.Minute)
	restarts := c.countRestarts()
	c.breakDaemon(lostSocket, func() bool { return restarts() == 0 })
	c.Advance(130 * time.Second)
	assert.Equal(t, 1, restarts())

	c.Advance(time.Hour)
	assert.Equal(t, 1, restarts())
	assert.False(t, c.drained())
	assert.Equal(t, slurm.Running, c.Job(job).State)
}

func TestSlurmdThatHasMissedAConfigurationIsRestartedOnlyAfterItsJob(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Advance(time.Minute)
	restarts := c.countRestarts()
	c.breakDaemon(missedReconfigure, func() bool { return restarts() == 0 })
	c.Advance(time.Hour)
	assert.Zero(t, restarts())
	assert.True(t, c.drained())

	c.Finish(job)
	c.UntilIdle(node)
	assert.Equal(t, 1, restarts())
}

func TestWhatHappensToTheControllerRestartsNoSlurmd(t *testing.T) {
	for name, fault := range map[string]daemonFault{"a new FirstJobId": otherHash, "a wrong clock": refusedSignature} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, nil)
			c.Advance(time.Minute)
			c.machine.WriteFile(paths.CachedConf, c.Machine(clustertest.Controller).ReadFile("/etc/slurm/slurm.conf"))
			restarts := c.countRestarts()
			c.breakDaemon(fault, func() bool { return true })
			c.Advance(time.Hour)
			assert.Zero(t, restarts())
			assert.False(t, c.drained())
		})
	}
}

func TestSlurmdThatARestartDoesNotCureIsDrainedUntilItWorks(t *testing.T) {
	for cause, fault := range curableFaults {
		t.Run(cause, func(t *testing.T) {
			c := newCluster(t, nil)
			c.Advance(time.Minute)
			restarts := c.countRestarts()
			broken := true
			c.breakDaemon(fault, func() bool { return broken })
			c.Advance(5 * time.Minute)
			assert.Contains(t, c.Node(node).Reason, "muster: health: "+cause)
			assert.Contains(t, c.Status(unit), "a restart has not cured that")
			c.Advance(20 * time.Minute)
			assert.Equal(t, 3, restarts(), "one every ten minutes")

			broken = false
			c.UntilIdle(node)
		})
	}
}

func TestSlurmdThatRefusesAConfigurationIsDrainedUntilItTakesOne(t *testing.T) {
	c := newCluster(t, nil)
	c.Advance(time.Minute)
	restarts := c.countRestarts()
	inJournal := true
	c.breakDaemon(refusedReconfigure, func() bool { return inJournal })
	c.Advance(130 * time.Second)
	assert.Equal(t, "muster: health: slurmd refuses the new configuration and runs the old one: plugstack.conf: no such plugin", c.Node(node).Reason)

	inJournal = false
	c.Advance(time.Hour)
	assert.True(t, c.drained(), "the same process still runs")
	assert.Zero(t, restarts(), "it would not come back")

	c.machine.System.Crash("slurmd")
	c.UntilIdle(node)
}

func TestLeavingNodeIsNotRestartedForAConfigurationThatItHasMissed(t *testing.T) {
	c := newCluster(t, nil)
	c.removeUnderJob()
	restarts := c.countRestarts()
	c.breakDaemon(missedReconfigure, func() bool { return true })
	c.Advance(time.Hour)
	assert.Zero(t, restarts())
}

func TestSilentControllerIsNoFaultOfSlurmd(t *testing.T) {
	c := newCluster(t, nil)
	c.Advance(time.Minute)
	restarts := c.countRestarts()
	c.silenceSlurm()
	assert.Equal(t, "true", c.Run(unit, "check-health", nil)["healthy"])
	assert.Zero(t, restarts())
}
