package simulations

import (
	"slices"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// namedEvery is the share of simulations whose nodes are named after their machines. It is prime, so that
// they have every version of Juju and Slurm.
const namedEvery = 5

func (sim *simulation) usesHostnames() bool { return sim.run.number%namedEvery == 0 }

// addNamesake adds a machine with the hostname of a unit that has left, is leaving, or stays.
func (sim *simulation) addNamesake() {
	earlier := slices.DeleteFunc(append(sim.someUnits(), sim.removedUnits...), sim.runsController)
	with(sim, earlier, func(unit string) {
		if app := appOf(unit); !sim.apps[app].removed && len(sim.units()) < mostUnits {
			sim.NextHostname = sim.NodeOf(unit)
			sim.note("add %s as another %s", sim.Model.AddUnit(app).Name(), sim.NodeOf(unit))
			sim.run.reached[map[bool]feature{true: nameCollides, false: nameReused}[sim.Model.Unit(unit).Life() == jujutest.Alive]] = true
		}
	})
}

// removeNamesakes does what the controller asks for: it removes each unit whose name another has kept.
func (sim *simulation) removeNamesakes() {
	for _, unit := range sim.units() {
		owner := sim.UnitOf(sim.NodeOf(unit))
		if owner != "" && owner != unit && sim.isWanted(unit) && sim.isWanted(owner) && sim.Node(sim.NodeOf(unit)).Name != "" {
			sim.note("remove %s, since %s has its name", unit, owner)
			sim.beforeRemoval(unit)
			sim.Model.RemoveUnit(unit)
		}
	}
}
