package simulations

import (
	"strings"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// A stray is a node that nothing can tell of a promoted controller. Juju does not, since its relation is being
// removed or has gone. Slurm does not, since it sends its files only to a slurmd that runs, and none starts without its controller.

// noteMove goes with the promotion of a controller.
func (sim *simulation) noteMove() {
	for _, unit := range sim.units() {
		sim.untold[unit] = !sim.related(appOf(unit))
	}
}

func (sim *simulation) isStray(unit string) bool {
	if sim.isWanted(unit) || !sim.untold[unit] && !sim.inReleasedHook[unit] {
		return false
	}
	m := sim.Machine(unit)
	if m.System.Running("slurmd") {
		return false
	}
	primary := sim.Machine(sim.primary).Juju.Address()
	// The hold of a released charm reads no news at all, and Juju refreshes no unit that is being removed.
	if sim.inReleasedHook[unit] {
		return !strings.Contains(m.ReadFile(slurmdCommand), primary+":")
	}
	return !strings.Contains(m.CachedConf(), "("+primary+")")
}

// slurmdCommand is the file that has slurmd's --conf-server.
const slurmdCommand = "/etc/systemd/system/slurmd.service.d/50-muster.conf"

func (sim *simulation) excuseStrays() {
	for _, unit := range sim.units() {
		if sim.isStray(unit) {
			sim.Machine(unit).Excuse(clustertest.Strayed)
		}
	}
}

// releaseStrays ends their waits with the commands in their statuses.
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
