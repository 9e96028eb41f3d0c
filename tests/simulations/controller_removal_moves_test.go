package simulations

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const dropQueuePath = paths.BootDir + "/drop-queue"

var controllerFamily = family{name: "controllers", moves: []move{
	{(*simulation).removeController, 5, true},
	{(*simulation).removeControllerApp, 3, true},
	{(*simulation).removeComputeApps, 1, true},
	{(*simulation).destroyControllerMachine, 1, true},
	{(*simulation).addController, 2, true},
	{(*simulation).addNodeBesideController, 3, true},
	{(*simulation).replaceController, 1, true},
	{(*simulation).recoverController, 3, false},
	{(*simulation).dropQueue, 2, false},
	{(*simulation).backUpLeavingPrimary, 3, false},
	{(*simulation).finishJobs, 4, false},
	{(*simulation).raceStop, 2, false},
}}

// withoutController holds the moves that are left once the controller's application has been removed.
var withoutController = []func(*simulation){
	(*simulation).submit, (*simulation).handleJob, (*simulation).finishJobs, (*simulation).raceStop, (*simulation).dropQueue,
	(*simulation).removeUnit, (*simulation).removeComputeApps, (*simulation).crashPass,
}

// troubleController sometimes sets up what comes before a real removal: an emptied queue, a bad option and a busy agent.
func (sim *simulation) troubleController(unit string) {
	if !sim.oneIn(3) {
		sim.finishJobs()
		sim.submitHeld()
	}
	switch sim.roll(4) {
	case 0, 1:
		sim.note("mistype the settings")
		sim.setParameters(strings.TrimSuffix(sim.parameters, badParameters) + badParameters)
		sim.Advance(15 * time.Second)
		sim.keepBusy(unit, 90*time.Second)
	case 2:
		sim.raceStop()
	}
}

// removeController removes any controller unit, and sometimes the other units on its machine before or after it.
func (sim *simulation) removeController() {
	withOneOf(sim, sim.controllers(), func(unit string) {
		sim.troubleController(unit)
		if sim.oneIn(3) {
			sim.remove(unit)
		} else {
			sim.emptyMachine(sim.Model.Unit(unit).Machine())
		}
	})
}

// emptyMachine removes a machine's units in any order.
func (sim *simulation) emptyMachine(m *jujutest.Machine) {
	units := sim.unitsOn(m)
	sim.dice.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
	for _, unit := range units {
		sim.remove(unit)
		sim.Advance(pick(sim, 0, 0, 5*time.Second))
	}
}

func (sim *simulation) removeControllerApp() {
	sim.troubleController(sim.primary)
	sim.note("remove %s", controllerApp)
	for _, app := range sim.aliveApps() {
		sim.relatedAtRemoval[app] = sim.related(app) && len(sim.Model.Units(app)) > 0
	}
	for _, unit := range sim.controllers() {
		sim.beforeRemoval(unit)
	}
	sim.controllerRemoved = true
	sim.recording = false
	sim.removedAmongNodes = len(sim.units()) > 0
	sim.run.reached[controllerAppRemoved] = true
	sim.Model.RemoveApplication(controllerApp)
	if sim.oneIn(3) {
		sim.removeComputeApps()
	}
}

func (sim *simulation) removeComputeApps() {
	for _, app := range sim.aliveApps() {
		sim.removeApplication(app)
	}
}

// destroyControllerMachine is juju remove-machine --force.
func (sim *simulation) destroyControllerMachine() {
	withOneOf(sim, sim.Model.Units(controllerApp), func(unit *jujutest.Unit) {
		sim.note("remove the machine of %s by force", unit.Name())
		sim.beforePowerCut(unit.Name())
		if unit.Name() == sim.primary || sim.sharesState() {
			sim.giveUpQueue()
		}
		for _, other := range sim.unitsOn(unit.Machine()) {
			sim.beforeRemoval(other)
		}
		sim.Machine(unit.Name()).ForceRemove()
	})
}

// addController adds a unit on a new machine, or beside a node.
func (sim *simulation) addController() {
	if len(sim.controllers()) >= 2 {
		return
	}
	beside := slices.DeleteFunc(sim.someUnits(), func(unit string) bool {
		return !sim.isWanted(unit) || sim.runsController(unit) || !sim.Machine(unit).Usable()
	})
	if len(beside) == 0 || sim.oneIn(2) {
		sim.addUnitTo(controllerApp)
		return
	}
	unit := pick(sim, beside...)
	added := sim.Model.AddUnitOn(controllerApp, sim.Model.Unit(unit).Machine())
	sim.note("add %s on the machine of %s", added.Name(), unit)
}

// addNodeBesideController also queues jobs, so that the node gets one. Sometimes both units are then removed.
func (sim *simulation) addNodeBesideController() {
	withOneOf(sim, sim.controllers(), func(unit string) {
		withOneOf(sim, sim.aliveApps(), func(app string) {
			if m := sim.Model.Unit(unit).Machine(); sim.vacant(m) {
				sim.queueJobs(app)
				added := sim.Model.AddUnitOn(app, m)
				sim.note("add %s on the machine of %s", added.Name(), unit)
				sim.Advance(pick(sim, 0, time.Minute, time.Minute))
				if sim.oneIn(2) {
					sim.emptyMachine(m)
				}
			}
		})
	})
}

// dropQueue makes the file that ends a controller's wait. On a unit that is not being removed, it excuses nothing.
func (sim *simulation) dropQueue() {
	withOneOf(sim, sim.Model.Units(controllerApp), func(unit *jujutest.Unit) { sim.dropQueueOn(unit.Name()) })
}

func (sim *simulation) dropQueueOn(unit string) {
	m := sim.Machine(unit)
	if !m.Juju.IsOn() {
		return
	}
	sim.note("touch drop-queue on %s", unit)
	if sim.Model.Unit(unit).Life() == jujutest.Dying && (unit == sim.primary || sim.sharesState()) && sim.archive == "" {
		sim.giveUpQueue()
	}
	m.WriteFile(dropQueuePath, "")
}

// raceStop submits a job in the last instant before a charm stops slurmctld.
func (sim *simulation) raceStop() {
	seed := sim.dice.Uint64()
	sim.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "systemctl stop slurmctld" {
			sim.BeforeOperation = nil
			sim.note("before %s stops slurmctld:", op.Unit)
			sim.seedDice(seed)
			sim.submit()
		}
	}
}

// backUpLeavingPrimary runs `muster-controller backup` on a removed primary that waits. The operator copies the archive
// away.
func (sim *simulation) backUpLeavingPrimary() {
	unit := sim.Model.Unit(sim.primary)
	m := sim.Machine(sim.primary)
	if unit.Life() != jujutest.Dying || unit.RunningHook() == "" || sim.archive != "" || sim.givenUp || sim.controllerRemoved {
		return
	}
	sim.beforeRestart()
	m.Juju.Go(func(ctx context.Context, machine host.Host) {
		made, err := slurmctld.LastBackup(ctx, machine)
		sim.note("muster-controller backup on %s: %v", unit.Name(), err)
		if err == nil && sim.primary == unit.Name() {
			sim.archive = m.ReadFile(made.Path)
			sim.run.reached[leavingPrimaryBackedUp] = true
		}
	})
	sim.Advance(5 * time.Second)
}
