package simulations

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// ambush is a fault or a move that waits for one of the charms' requests to Slurm.
type ambush struct {
	matches func(clustertest.Request) bool
	// spare is the number of matching requests that pass before spring is called.
	spare  int
	spring func() slurmtest.Fault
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
			sim.restartTimers()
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
		if op.Index > 1 {
			sim.run.reached[passKilled] = true
		}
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
func (sim *simulation) slowAgent() { withOneOf(sim, sim.someUnits(), sim.delayNextHook) }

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
