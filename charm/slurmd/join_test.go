package slurmd_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func (c cluster) relation() *jujutest.Relation {
	return c.Model.Relation(clustertest.ControllerApp, "compute")
}

func (c cluster) published(key string) string { return c.relation().Data(unit)[key] }

func TestNewNodeWaitsForTheOperator(t *testing.T) {
	c := newCluster(t, values{"default-node-state": "down", "default-node-reason": "needs\ndrivers"})
	job := c.Submit()
	c.Advance(10 * time.Minute)
	assert.Equal(t, "waiting: new node: when the machine is ready for jobs, run `juju run compute/0 node-configured`", c.Status(unit))
	assert.Equal(t, "muster: new: needs drivers", c.Node(node).Reason)
	assert.Equal(t, []string{"6818/tcp"}, c.Model.Unit(unit).OpenedPorts())
	assert.Equal(t, "24.11.5", c.Model.WorkloadVersion("compute"))

	assert.Contains(t, c.Run(unit, "node-configured", nil)["status"], "enters service shortly")
	c.UntilJob(job, slurm.Running)
	c.untilStatus(unit, "active: node compute-0 is ready")
}

func TestNodeInServiceStaysSoWhenTheDefaultChanges(t *testing.T) {
	c := newCluster(t, nil)
	c.configure(values{"default-node-state": "down"})
	assert.Equal(t, "true", c.published("configured"))
}

func TestIdlePassWritesNothing(t *testing.T) {
	c := newCluster(t, nil)
	c.Advance(3 * time.Minute)
	var writes []string
	c.BeforeOperation = func(op jujutest.Operation) {
		changes := op.Kind == jujutest.FileOperation || op.Kind == jujutest.CommandOperation && !slices.Contains(op.Args, "show") && op.Name != "journalctl"
		if op.Unit == unit && (changes || strings.HasSuffix(op.Name, "-set")) {
			writes = append(writes, op.String())
		}
	}
	before := len(c.Model.Unit(unit).Hooks())
	c.Advance(10 * time.Minute)
	assert.Equal(t, []string{"update-status", "update-status"}, c.Model.Unit(unit).Hooks()[before:])
	assert.Empty(t, writes)
}

func TestSetupCanBeKilledAtAnyStep(t *testing.T) {
	c := newCluster(t, nil)
	fresh := c.Model.AddUnit("compute")
	step := 0
	kills := 0
	// Each run gets one step further than the last.
	c.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == fresh.Name() && op.Index > step && step < 100 {
			step++
			kills++
			fresh.Kill()
		}
	}
	c.UntilIdle("compute-1")
	assert.Greater(t, kills, 10)
}

func TestSetNodeConfig(t *testing.T) {
	c := newCluster(t, nil)
	const hardware = "Boards=1 CoresPerSocket=4 CPUs=4 MemSpecLimit=1024 RealMemory=15920 SocketsPerBoard=1 ThreadsPerCore=1"
	assert.Equal(t, hardware, c.published("parameters"))

	c.Run(unit, "set-node-config", values{"parameters": "weight=100 memspeclimit=2048"})
	results := c.Run(unit, "set-node-config", values{"parameters": "Weight=200 Gres=bandwidth:lustre:no_consume:4G"})
	assert.Equal(t, "Gres=bandwidth:lustre:no_consume:4G MemSpecLimit=2048 Weight=200", results["overrides"])
	assert.Equal(t, results["parameters"], c.published("parameters"))
	assert.JSONEq(t, `["Name=bandwidth Type=lustre Count=4G Flags=CountOnly"]`, c.published("gres"))

	for parameters, complaint := range map[string]string{
		"Wieght=1": "did you mean Weight", "OverSubscribe=FORCE": "partition-config", "MemSpecLimit=99999": "must be below RealMemory",
		"Weight=1\nNodeName=x": "NodeName",
	} {
		action := c.Try(unit, "set-node-config", values{"parameters": parameters})
		assert.Equal(t, jujutest.ActionFailed, action.Status, parameters)
		assert.Contains(t, action.Message, complaint)
		assert.Equal(t, results["parameters"], c.published("parameters"))
	}
	assert.Equal(t, hardware, c.Run(unit, "set-node-config", values{"reset": true})["parameters"])
}

func TestNewHardwareWaitsForTheJob(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.UntilJob(job, slurm.Running)
	c.Run(unit, "set-node-config", values{"parameters": "CPUs=2"})
	c.Advance(10 * time.Minute)
	assert.Equal(t, "waiting: the new hardware settings apply once the node's jobs have ended", c.Status(unit))
	c.Finish(job)
	c.untilStatus(unit, "is ready")
	assert.Equal(t, 2, c.Node(node).CPUs)
}

func TestMemoryAboveTheHardwareIsNamed(t *testing.T) {
	c := newCluster(t, nil)
	c.Run(unit, "set-node-config", values{"parameters": "RealMemory=99999"})
	c.untilStatus(unit, "waiting: Slurm refuses the node (Low RealMemory: it is set to 99999 and the machine has 16000)")
	c.Run(unit, "set-node-config", values{"reset": true})
	c.UntilIdle(node)
	c.untilStatus(unit, "is ready")
}

func TestMoreHardwareRedefinesTheNodeAndAKernelUpdateDoesNot(t *testing.T) {
	c := newCluster(t, nil)
	before := c.published("parameters")
	c.machine.Resize(4, 15985)
	c.Advance(time.Minute)
	assert.Equal(t, before, c.published("parameters"))

	c.machine.Resize(8, 32000)
	c.Until("the node is larger", func() bool { return c.Node(node).RealMemory == 31840 })
	c.UntilIdle(node)
}

func TestGPUsFoundAfterInstallationReachTheNode(t *testing.T) {
	c := newCluster(t, values{"default-node-state": "down"})
	c.machine.System.Hardware += " Gres=gpu:a100:2\nFound gpu:a100:2 with Autodetect=nvidia"
	c.Run(unit, "node-configured", nil)
	assert.Contains(t, c.published("parameters"), "Gres=gpu:a100:2")
	assert.JSONEq(t, `["AutoDetect=nvidia"]`, c.published("gres"))

	c.machine.Resize(4, 16000)
	c.untilStatus(unit, "waiting: this machine has lost 2 of 2 GPUs")
	assert.Contains(t, c.published("parameters"), "Gres=gpu:a100:2")
	c.Run(unit, "node-configured", nil)
	assert.NotContains(t, c.published("parameters"), "Gres")
}

func TestMismatchedSlurmIsNotStarted(t *testing.T) {
	c := newCluster(t, nil)
	newer := c.AddMachine()
	newer.System.Slurm = "25.11.2"
	c.Model.AddUnitOn("compute", newer.Juju)
	c.untilStatus("compute/1", "blocked: Slurm 25.11.2 here is newer than the controller's 24.11.5")
	assert.NotContains(t, newer.System.Changes, "restart slurmd")
}

func TestBadDataFromTheControllerLeavesSlurmdRunning(t *testing.T) {
	c := newCluster(t, nil)
	c.Advance(time.Minute)
	// The unit's complaint would wake the controller, which would mend its data.
	c.Machine(clustertest.Controller).PowerOff()
	good := c.relation().Data(clustertest.ControllerApp)
	changes := slices.Clone(c.machine.System.Changes)
	keys := c.published("keys")
	for _, bad := range []struct{ key, value, status string }{
		{"version", "3", "waiting: slurmctld runs a newer release"},
		{"controllers", "oops", "waiting: the relation data of slurmctld is malformed"},
		{"controllers", `["10.0.0.1:6817 -Z\nUser=x"]`, "which is not address:port"},
		{"auth-secret-id", "secret:cccccccccccccccccccc", "waiting: waiting for the controller's key"},
		{"slurm-version", "27.05.1", "too old for the controller's 27.05.1"},
	} {
		data := maps.Clone(good)
		data[bad.key] = bad.value
		c.relation().SetData(clustertest.ControllerApp, data)
		c.Model.Settle()
		assert.Contains(t, c.Status(unit), bad.status)
		assert.Equal(t, changes, c.machine.System.Changes)
		assert.Equal(t, keys, c.published("keys"))
	}
}

func TestKeysAreAcknowledgedOnlyOnceLoaded(t *testing.T) {
	c := newCluster(t, nil)
	before := c.published("keys")
	c.machine.System.Mask("slurmd", true)
	c.Run(clustertest.Controller, "rotate-auth-key", nil)
	c.Advance(time.Minute)
	assert.Equal(t, before, c.published("keys"))
	assert.Contains(t, c.Status(unit), "systemctl unmask slurmd")

	c.machine.System.Mask("slurmd", false)
	c.Until("the rotation has ended", func() bool { return c.published("keys") != before && strings.HasSuffix(c.published("keys"), ",,") })
	c.UntilIdle(node)
}

func TestRefreshRestartsNothing(t *testing.T) {
	c := newCluster(t, nil)
	c.UntilJob(c.Submit(), slurm.Running)
	data := c.relation().Data(unit)
	changes := slices.Clone(c.machine.System.Changes)
	c.Model.Refresh("compute", clustertest.ComputeCharm())
	c.Advance(time.Minute)
	assert.Contains(t, c.Model.Unit(unit).Hooks(), "upgrade-charm")
	assert.Equal(t, data, c.relation().Data(unit))
	assert.Equal(t, changes, c.machine.System.Changes)
	assert.Equal(t, c.machine.ReadFile(c.Model.Unit(unit).CharmDir()+"/dispatch"), c.machine.ReadFile("/usr/local/sbin/muster-health"))
}

func TestNodeThatBootsBeforeItsControllerReturns(t *testing.T) {
	c := newCluster(t, nil)
	controller := c.Machine(clustertest.Controller)
	controller.PowerOff()
	c.machine.Reboot()
	c.untilStatus(unit, "waiting: slurmd is not up yet")
	controller.Juju.PowerOn()
	c.UntilIdle(node)
	c.untilStatus(unit, "is ready")
}

func TestSlurmdThatIgnoresAReloadIsRestarted(t *testing.T) {
	c := newCluster(t, nil)
	job := c.Submit()
	c.machine.Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if cmd.Name == "systemctl" && cmd.Args[0] == "reload" {
				return host.Output{}, nil
			}
			return next.Run(ctx, cmd)
		})
	})
	c.Run(clustertest.Controller, "rotate-auth-key", nil)
	c.untilStatus(clustertest.Controller, "key rotation")
	c.untilStatus(clustertest.Controller, "active: 1 node")
	assert.Equal(t, slurm.Running, c.Job(job).State)
}
