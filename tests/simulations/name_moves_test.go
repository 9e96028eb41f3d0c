package simulations

import (
	"slices"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// One simulation in namedEvery names its nodes after their machines. The number is prime, so these simulations cover
// every version of Juju and Slurm.
const namedEvery = 5

func (sim *simulation) usesHostnames() bool { return sim.run.number%namedEvery == 0 }

// addNamesake adds a machine with the hostname of a unit that has left, is leaving, or stays.
func (sim *simulation) addNamesake() {
	earlier := slices.DeleteFunc(append(sim.someUnits(), sim.removedUnits...), sim.runsController)
	withOneOf(sim, earlier, func(unit string) {
		if app := appOf(unit); !sim.apps[app].removed && len(sim.units()) < mostUnits {
			sim.NextHostname = sim.NodeOf(unit)
			added := sim.Model.AddUnit(app)
			sim.note("add %s as another %s", added.Name(), sim.NodeOf(unit))
			if sim.Model.Unit(unit).Life() == jujutest.Alive {
				sim.run.reached[nameCollides] = true
			} else {
				sim.run.reached[nameReused] = true
			}
		}
	})
}

// removeNamesakes removes each unit whose node name another unit has kept, as the controller's status asks.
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
