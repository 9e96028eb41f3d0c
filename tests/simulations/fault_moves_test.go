package simulations

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// reconnect gives a machine its power, its network and its storage back.
func (sim *simulation) reconnect(m *clustertest.Machine) {
	m.SetStorage(clustertest.Mounted)
	m.Slurm.Sever(nil)
	m.Isolate(false)
	m.Juju.PowerOn()
}

// cure lets a machine pass its checks.
func (sim *simulation) cure(m *clustertest.Machine) {
	m.Check = clustertest.Passes
	m.System.SetAvailableMemory(int(m.Slurm.Spec().RealMemory) - 200)
	delete(sim.leaking, m)
}

// beforeRestart tells the checker that slurmctld may stop without a pass having prepared for it. Slurm keeps a
// partition's state only in memory, so a state that the operator has set survives only if it has reached slurm.conf.
func (sim *simulation) beforeRestart() {
	sim.restartTimers()
	for name, paused := range sim.paused {
		if !paused || !sim.pausedInFile(name) {
			sim.doubtPause(name)
		}
	}
}

func (sim *simulation) doubtPause(partition string) {
	delete(sim.paused, partition)
	sim.mayBePaused[partition] = true
}

func (sim *simulation) pausedInFile(partition string) bool {
	return slices.ContainsFunc(sim.slurmConf(), func(record slurmconf.Params) bool {
		return record.Get("PartitionName") == partition && record.Get("State") == "DOWN"
	})
}

func (sim *simulation) beforePowerCut(unit string) {
	if sim.runsController(unit) {
		sim.beforeKill(sim.Machine(unit))
	}
}

func (sim *simulation) harmMachine() {
	withOneOf(sim, sim.someUnits(), func(unit string) {
		m := sim.machine(unit)
		harm := pick(sim, "power cut", "reboot", "isolation", "slurmd crash",
			"failing check", "failing check", "hanging check", "crashing check", "memory leak", "repair", "repair")
		// Isolating the controller's machine would cut off every node.
		if harm == "isolation" && sim.runsController(unit) {
			return
		}
		sim.note("%s on the machine of %s", harm, unit)
		switch harm {
		case "power cut":
			sim.beforePowerCut(unit)
			m.PowerOff()
		case "reboot":
			sim.beforePowerCut(unit)
			m.Reboot()
		case "isolation":
			m.Isolate(true)
		case "slurmd crash":
			m.System.Crash("slurmd")
		case "failing check":
			m.Check = clustertest.Fails
		case "hanging check":
			m.Check = clustertest.Hangs
		case "crashing check":
			m.Check = clustertest.Crashes
		case "memory leak":
			m.System.SetAvailableMemory(500)
			sim.leaking[m] = true
		case "repair":
			sim.cure(m)
			sim.reconnect(m)
		}
	})
}

func (sim *simulation) harmController() {
	if sim.Model.Unit(sim.primary).Life() == jujutest.Gone {
		return
	}
	m := sim.machine(sim.primary)
	harm := pick(sim, "crash", "outage", "power cut", "reboot", "lost ledger", "no goal-state", "repair", "repair", "repair")
	// Only the ledger knows the drain of a node that has left.
	if ledger := m.ReadFile(sim.ledgerPath()); harm == "lost ledger" && (strings.Contains(ledger, `"restore"`) || strings.Contains(ledger, `"parked"`)) {
		return
	}
	sim.note("%s on the controller", harm)
	switch harm {
	case "no goal-state", "repair":
	case "lost ledger":
		sim.beforeRestart()
	default:
		sim.beforeKill(m)
	}
	switch harm {
	case "crash":
		m.System.Crash("slurmctld")
	case "outage":
		m.System.Mask("slurmctld", true)
		sim.masked = append(sim.masked, m)
	case "power cut":
		m.PowerOff()
	case "reboot":
		m.Reboot()
	case "lost ledger":
		sim.lostLedger = true
		// If only the ledger knew that a maintenance had ended, the node may stay in maintenance.
		for _, node := range sim.Slurm.Nodes() {
			if downOrDrained(node) && strings.HasPrefix(node.Reason, "muster: maintenance") {
				sim.maintenance[node.Name] = true
			}
		}
		// On storage that is full or hangs, this fails like any other write.
		_ = afero.WriteFile(m.Juju.FS(), sim.ledgerPath(), []byte(`{"version":1,"no`), 0o600)
	case "no goal-state":
		sim.noGoalState = true
		sim.Model.FailGoalState("connection is shut down")
	case "repair":
		sim.repairController()
	}
}

func (sim *simulation) repairController() {
	sim.noGoalState = false
	sim.Model.FailGoalState("")
	for _, unit := range sim.Model.Units(controllerApp) {
		if m := sim.machine(unit.Name()); slices.Contains(sim.masked, m) {
			sim.unmask(m, unit)
		}
	}
	sim.masked = nil
	sim.reconnect(sim.Machine(sim.primary))
}

// unmask allows slurmctld to start again. The charm starts it, unless no hook can run because a unit on the machine is
// being removed. The operator then starts it by hand.
func (sim *simulation) unmask(m *clustertest.Machine, unit *jujutest.Unit) {
	m.System.Mask("slurmctld", false)
	frozen := unit.Name() == sim.primary && slices.ContainsFunc(sim.unitsOn(m.Juju), func(other string) bool {
		return sim.Model.Unit(other).Life() == jujutest.Dying && sim.Model.Unit(other).RunningHook() != ""
	})
	if (unit.Life() == jujutest.Dying || frozen) && sim.archive == "" && !sim.copied[unit.Name()] {
		m.Juju.Go(func(ctx context.Context, machine host.Host) {
			_, _ = machine.Run(ctx, host.Command{Name: "systemctl", Args: []string{"restart", "slurmctld"}})
		})
	}
}
