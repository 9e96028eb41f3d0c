package simulations

import (
	"strings"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// A stray is a node that cannot learn the address of a promoted controller. Juju does not pass it on, since the node's
// relation is being removed or has gone. Slurm sends its files only to a running slurmd, and slurmd does not start
// without its controller.

// notePromotion records the units that are not related when a controller is promoted.
func (sim *simulation) notePromotion() {
	for _, unit := range sim.units() {
		sim.missedPromotion[unit] = !sim.related(appOf(unit))
	}
}

func (sim *simulation) isStray(unit string) bool {
	if sim.isWanted(unit) || !sim.missedPromotion[unit] && !sim.inReleasedHook[unit] {
		return false
	}
	m := sim.Machine(unit)
	if m.System.Running("slurmd") {
		return false
	}
	primary := sim.Machine(sim.primary).Juju.Address()
	// The hold of a released charm never reads relation data, and Juju does not refresh a unit that is being removed.
	if sim.inReleasedHook[unit] {
		return !strings.Contains(m.ReadFile(clustertest.SlurmdDropIn), primary+":")
	}
	return !strings.Contains(m.CachedConf(), "("+primary+")")
}

func (sim *simulation) excuseStrays() {
	for _, unit := range sim.units() {
		if sim.isStray(unit) {
			sim.Machine(unit).Excuse(clustertest.Strayed)
		}
	}
}

// releaseStrays ends the hold of each stray, with the command that its status names.
func (sim *simulation) releaseStrays() {
	sim.excuseStrays()
	for _, name := range sim.units() {
		switch unit := sim.Model.Unit(name); {
		case !sim.isStray(name) || unit.RunningHook() == "":
		case unit.Life() == jujutest.Dying:
			sim.Machine(name).WriteReleaseFile()
		case sim.Model.Relation(controllerApp, appOf(name)) != nil && !sim.related(appOf(name)):
			sim.ForceUnrelate(appOf(name))
		}
	}
}
