package histories

import (
	"strings"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// A stray is a node that nothing can tell of a promoted controller. Juju does not, since its relation is being
// removed or has gone. Slurm does not, since it sends its files only to a slurmd that runs, and none starts without its controller.

// noteMove goes with the promotion of a controller.
func (h *history) noteMove() {
	for _, unit := range h.units() {
		h.untold[unit] = !h.related(appOf(unit))
	}
}

func (h *history) isStray(unit string) bool {
	if h.isWanted(unit) || !h.untold[unit] && !h.inReleasedHook[unit] {
		return false
	}
	m := h.Machine(unit)
	if m.System.Running("slurmd") {
		return false
	}
	primary := h.Machine(h.primary).Juju.Address()
	// The hold of a released charm reads no news at all, and Juju refreshes no unit that is being removed.
	if h.inReleasedHook[unit] {
		return !strings.Contains(m.ReadFile(slurmdCommand), primary+":")
	}
	return !strings.Contains(m.CachedConf(), "("+primary+")")
}

// slurmdCommand is the file that has slurmd's --conf-server.
const slurmdCommand = "/etc/systemd/system/slurmd.service.d/50-muster.conf"

func (h *history) excuseStrays() {
	for _, unit := range h.units() {
		if h.isStray(unit) {
			h.Machine(unit).Excuse(clustertest.Strayed)
		}
	}
}

// releaseStrays ends their waits with the commands in their statuses.
func (h *history) releaseStrays() {
	h.excuseStrays()
	for _, name := range h.units() {
		switch unit := h.Model.Unit(name); {
		case !h.isStray(name) || unit.RunningHook() == "":
		case unit.Life() == jujutest.Dying:
			h.Machine(name).WriteFile(hold.ReleasePath, "")
		case h.Model.Relation(controllerApp, appOf(name)) != nil && !h.related(appOf(name)):
			h.ForceUnrelate(appOf(name))
		}
	}
}
