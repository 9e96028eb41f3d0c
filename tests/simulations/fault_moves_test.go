package simulations

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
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

// beforeRestart goes with a stop of slurmctld that no pass has prepared. Slurm keeps a partition's state only in
// memory, so one that the operator has set survives only if it has reached slurm.conf.
func (sim *simulation) beforeRestart() {
	sim.restartClocks()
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
	with(sim, sim.someUnits(), func(unit string) {
		m := sim.machine(unit)
		harm := pick(sim, "power cut", "reboot", "isolation", "slurmd crash",
			"failing check", "failing check", "hanging check", "crashing check", "memory leak", "repair", "repair")
		// Without its controller's network a cluster has no node at all.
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
		// If Slurm has not yet heard that a maintenance has ended, nothing that is left says so.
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

// unmask leaves the start to the charm, unless its unit is being removed or another holds its machine.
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

type ambush struct {
	matches func(clustertest.Request) bool
	spare   int
	spring  func() slurmtest.Fault
}

func (sim *simulation) springAmbushes(request clustertest.Request) slurmtest.Fault {
	for i, a := range sim.ambushes {
		if !a.matches(request) {
			continue
		}
		a.spare--
		if a.spare < 0 {
			sim.ambushes = slices.Delete(sim.ambushes, i, i+1)
			sim.note("before %.50s on machine %s:", request, request.Machine.Juju.ID())
			return a.spring()
		}
	}
	return slurmtest.NoFault
}

func (sim *simulation) someRequests() func(clustertest.Request) bool {
	text := pick(sim, "a change", "squeue", "reconfigure", "show", "reservations", "")
	if text == "a change" {
		return clustertest.Request.Changes
	}
	return func(request clustertest.Request) bool { return request.Has(text) }
}

func (sim *simulation) failRequest() {
	fault := pick(sim, slurmtest.Unreachable, slurmtest.LostReply)
	matches := sim.someRequests()
	for i := range pick(sim, 1, 3, 8) {
		sim.ambushes = append(sim.ambushes, &ambush{matches: matches, spare: i + sim.roll(3), spring: func() slurmtest.Fault {
			sim.note("fault %d", fault)
			sim.restartClocks()
			return fault
		}})
	}
}

// crashPass kills a charm at some step of its next work: a change to a file, a command or a hook tool.
func (sim *simulation) crashPass() {
	onController := !sim.oneIn(3)
	powerCut := sim.oneIn(3)
	from := pick(sim, "slurm.conf", "muster-ledger", "update", "reconfigure", "")
	if !onController {
		from = ""
	}
	left := sim.roll(40)
	begun := false
	sim.BeforeOperation = func(op jujutest.Operation) {
		if (appOf(op.Unit) == controllerApp) != onController {
			return
		}
		begun = begun || strings.Contains(op.String(), from)
		if !begun {
			return
		}
		left--
		if left >= 0 {
			return
		}
		sim.BeforeOperation = nil
		sim.note("kill %s in %s before %s; power cut: %t", op.Unit, op.Hook, op, powerCut)
		sim.run.reached[passKilled] = sim.run.reached[passKilled] || op.Index > 1
		if powerCut {
			sim.beforePowerCut(op.Unit)
			sim.machine(op.Unit).Reboot()
		} else {
			sim.unguarded[op.Unit] = sim.unguarded[op.Unit] || sim.Model.Unit(op.Unit).Life() == jujutest.Dying && !sim.holding[op.Unit]
			sim.Model.Unit(op.Unit).Kill()
		}
	}
}

// slowAgent delays a compute unit's next hook, as a long juju exec does.
func (sim *simulation) slowAgent() { with(sim, sim.someUnits(), sim.delayNextHook) }

func (sim *simulation) delayNextHook(unit string) { sim.keepBusy(unit, 30*time.Second) }

func (sim *simulation) keepBusy(unit string, delay time.Duration) {
	sim.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == unit && op.Index == 1 {
			sim.BeforeOperation = nil
			sim.note("%s is slow to start %s", unit, op.Hook)
			sim.Model.Advance(delay)
		}
	}
}

// racePass makes a move between two requests of a pass.
func (sim *simulation) racePass() {
	move := pick(sim, (*simulation).submit, (*simulation).submit, (*simulation).removeUnit, (*simulation).toggleRelation)
	matches := sim.someRequests()
	for range pick(sim, 1, 4) {
		spare := sim.roll(6)
		seed := sim.dice.Uint64()
		sim.ambushes = append(sim.ambushes, &ambush{matches: matches, spare: spare, spring: func() slurmtest.Fault {
			sim.seedDice(seed)
			move(sim)
			return slurmtest.NoFault
		}})
	}
}
