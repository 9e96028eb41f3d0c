package histories

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// reconnect gives a machine its power, its network and its storage back.
func (h *history) reconnect(m *clustertest.Machine) {
	m.SetStorage(clustertest.Mounted)
	m.Slurm.Sever(nil)
	m.Isolate(false)
	m.Juju.PowerOn()
}

// cure lets a machine pass its checks.
func (h *history) cure(m *clustertest.Machine) {
	m.Check = clustertest.Passes
	m.System.SetAvailableMemory(int(m.Slurm.Spec().RealMemory) - 200)
	delete(h.leaking, m)
}

// beforeRestart goes with a stop of slurmctld that no pass has prepared. Slurm keeps a partition's state only in
// memory, so one that the operator has set survives only if it has reached slurm.conf.
func (h *history) beforeRestart() {
	h.restartClocks()
	for name, paused := range h.paused {
		if !paused || !h.pausedInFile(name) {
			h.doubtPause(name)
		}
	}
}

func (h *history) doubtPause(partition string) {
	delete(h.paused, partition)
	h.mayBePaused[partition] = true
}

func (h *history) pausedInFile(partition string) bool {
	return slices.ContainsFunc(h.slurmConf(), func(record slurmconf.Params) bool {
		return record.Get("PartitionName") == partition && record.Get("State") == "DOWN"
	})
}

func (h *history) beforePowerCut(unit string) {
	if h.runsController(unit) {
		h.beforeKill(h.Machine(unit))
	}
}

func (h *history) harmMachine() {
	with(h, h.someUnits(), func(unit string) {
		m := h.machine(unit)
		harm := pick(h, "power cut", "reboot", "isolation", "slurmd crash",
			"failing check", "failing check", "hanging check", "crashing check", "memory leak", "repair", "repair")
		// Without its controller's network a cluster has no node at all.
		if harm == "isolation" && h.runsController(unit) {
			return
		}
		h.note("%s on the machine of %s", harm, unit)
		switch harm {
		case "power cut":
			h.beforePowerCut(unit)
			m.PowerOff()
		case "reboot":
			h.beforePowerCut(unit)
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
			h.leaking[m] = true
		case "repair":
			h.cure(m)
			h.reconnect(m)
		}
	})
}

func (h *history) harmController() {
	if h.Model.Unit(h.primary).Life() == jujutest.Gone {
		return
	}
	m := h.machine(h.primary)
	harm := pick(h, "crash", "outage", "power cut", "reboot", "lost ledger", "no goal-state", "repair", "repair", "repair")
	// Only the ledger knows the drain of a node that has left.
	if ledger := m.ReadFile(h.ledgerPath()); harm == "lost ledger" && (strings.Contains(ledger, `"restore"`) || strings.Contains(ledger, `"parked"`)) {
		return
	}
	h.note("%s on the controller", harm)
	switch harm {
	case "no goal-state", "repair":
	case "lost ledger":
		h.beforeRestart()
	default:
		h.beforeKill(m)
	}
	switch harm {
	case "crash":
		m.System.Crash("slurmctld")
	case "outage":
		m.System.Mask("slurmctld", true)
		h.masked = append(h.masked, m)
	case "power cut":
		m.PowerOff()
	case "reboot":
		m.Reboot()
	case "lost ledger":
		h.lostLedger = true
		// If Slurm has not yet heard that a maintenance has ended, nothing that is left says so.
		for _, node := range h.Slurm.Nodes() {
			if downOrDrained(node) && strings.HasPrefix(node.Reason, "muster: maintenance") {
				h.maintenance[node.Name] = true
			}
		}
		// On storage that is full or hangs, this fails like any other write.
		_ = afero.WriteFile(m.Juju.FS(), h.ledgerPath(), []byte(`{"version":1,"no`), 0o600)
	case "no goal-state":
		h.noGoalState = true
		h.Model.FailGoalState("connection is shut down")
	case "repair":
		h.repairController()
	}
}

func (h *history) repairController() {
	h.noGoalState = false
	h.Model.FailGoalState("")
	for _, unit := range h.Model.Units(controllerApp) {
		if m := h.machine(unit.Name()); slices.Contains(h.masked, m) {
			h.unmask(m, unit)
		}
	}
	h.masked = nil
	h.reconnect(h.Machine(h.primary))
}

// unmask leaves the start to the charm, unless its unit is being removed or another holds its machine.
func (h *history) unmask(m *clustertest.Machine, unit *jujutest.Unit) {
	m.System.Mask("slurmctld", false)
	frozen := unit.Name() == h.primary && slices.ContainsFunc(h.unitsOn(m.Juju), func(other string) bool {
		return h.Model.Unit(other).Life() == jujutest.Dying && h.Model.Unit(other).RunningHook() != ""
	})
	if (unit.Life() == jujutest.Dying || frozen) && h.archive == "" && !h.copied[unit.Name()] {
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

func (h *history) springAmbushes(request clustertest.Request) slurmtest.Fault {
	for i, a := range h.ambushes {
		if !a.matches(request) {
			continue
		}
		if a.spare--; a.spare < 0 {
			h.ambushes = slices.Delete(h.ambushes, i, i+1)
			h.note("before %.50s on machine %s:", request, request.Machine.Juju.ID())
			return a.spring()
		}
	}
	return slurmtest.NoFault
}

func (h *history) someRequests() func(clustertest.Request) bool {
	text := pick(h, "a change", "squeue", "reconfigure", "show", "reservations", "")
	if text == "a change" {
		return clustertest.Request.Changes
	}
	return func(request clustertest.Request) bool { return request.Has(text) }
}

func (h *history) failRequest() {
	fault, matches := pick(h, slurmtest.Unreachable, slurmtest.LostReply), h.someRequests()
	for i := range pick(h, 1, 3, 8) {
		h.ambushes = append(h.ambushes, &ambush{matches: matches, spare: i + h.roll(3), spring: func() slurmtest.Fault {
			h.note("fault %d", fault)
			h.restartClocks()
			return fault
		}})
	}
}

// crashPass kills a charm at some step of its next work: a change to a file, a command or a hook tool.
func (h *history) crashPass() {
	onController, powerCut := !h.oneIn(3), h.oneIn(3)
	from := pick(h, "slurm.conf", "muster-ledger", "update", "reconfigure", "")
	if !onController {
		from = ""
	}
	left, begun := h.roll(40), false
	h.BeforeOperation = func(op jujutest.Operation) {
		if (appOf(op.Unit) == controllerApp) != onController {
			return
		}
		if begun = begun || strings.Contains(op.String(), from); !begun {
			return
		}
		if left--; left >= 0 {
			return
		}
		h.BeforeOperation = nil
		h.note("kill %s in %s before %s; power cut: %t", op.Unit, op.Hook, op, powerCut)
		h.run.reached[passKilled] = h.run.reached[passKilled] || op.Index > 1
		if powerCut {
			h.beforePowerCut(op.Unit)
			h.machine(op.Unit).Reboot()
		} else {
			h.unguarded[op.Unit] = h.unguarded[op.Unit] || h.Model.Unit(op.Unit).Life() == jujutest.Dying && !h.holding[op.Unit]
			h.Model.Unit(op.Unit).Kill()
		}
	}
}

// slowAgent delays a compute unit's next hook, as a long juju exec does.
func (h *history) slowAgent() { with(h, h.someUnits(), h.delayNextHook) }

func (h *history) delayNextHook(unit string) { h.keepBusy(unit, 30*time.Second) }

func (h *history) keepBusy(unit string, delay time.Duration) {
	h.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == unit && op.Index == 1 {
			h.BeforeOperation = nil
			h.note("%s is slow to start %s", unit, op.Hook)
			h.Model.Advance(delay)
		}
	}
}

// racePass makes a move between two requests of a pass.
func (h *history) racePass() {
	move, matches := pick(h, (*history).submit, (*history).submit, (*history).removeUnit, (*history).toggleRelation), h.someRequests()
	for range pick(h, 1, 4) {
		spare, seed := h.roll(6), h.dice.Uint64()
		h.ambushes = append(h.ambushes, &ambush{matches: matches, spare: spare, spring: func() slurmtest.Fault {
			h.seedDice(seed)
			move(h)
			return slurmtest.NoFault
		}})
	}
}
