package histories

import (
	"slices"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// namedEvery is the share of histories whose nodes are named after their machines. It is prime, so that
// they have every version of Juju and Slurm.
const namedEvery = 5

func (h *history) usesHostnames() bool { return h.run.number%namedEvery == 0 }

// addNamesake adds a machine with the hostname of a unit that has left, is leaving, or stays.
func (h *history) addNamesake() {
	earlier := slices.DeleteFunc(append(h.someUnits(), h.removedUnits...), h.runsController)
	with(h, earlier, func(unit string) {
		if app := appOf(unit); !h.apps[app].removed && len(h.units()) < mostUnits {
			h.NextHostname = h.NodeOf(unit)
			h.note("add %s as another %s", h.Model.AddUnit(app).Name(), h.NodeOf(unit))
			h.run.reached[map[bool]feature{true: nameCollides, false: nameReused}[h.Model.Unit(unit).Life() == jujutest.Alive]] = true
		}
	})
}

// removeNamesakes does what the controller asks for: it removes each unit whose name another has kept.
func (h *history) removeNamesakes() {
	for _, unit := range h.units() {
		owner := h.UnitOf(h.NodeOf(unit))
		if owner != "" && owner != unit && h.isWanted(unit) && h.isWanted(owner) && h.Node(h.NodeOf(unit)).Name != "" {
			h.note("remove %s, since %s has its name", unit, owner)
			h.beforeRemoval(unit)
			h.Model.RemoveUnit(unit)
		}
	}
}
