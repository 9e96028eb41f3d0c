package simulations

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

var upgradeFamily = family{name: "upgrade", moves: []move{{(*simulation).upgrade, 1, true}}}

// upgrade begins or continues `juju slurm upgrade` to the next release, and interrupts it after a while.
func (sim *simulation) upgrade() {
	if sim.upgradeTo == (slurm.Version{}) {
		next := slices.Index(slurmVersions, sim.firstRelease) + 1
		if next == len(slurmVersions) {
			return
		}
		sim.upgradeTo = slurmVersions[next]
		sim.OfferRelease(sim.upgradeTo)
	}
	if !sim.upgraded && sim.oneIn(2) {
		sim.runUpgrade(pick(sim, 2*time.Second, 15*time.Second, 2*time.Minute), sim.sometimesMove)
	}
}

func (sim *simulation) runUpgrade(limit time.Duration, meanwhile func()) {
	sim.upgraded = sim.plugin(limit, meanwhile, "upgrade", "--to", sim.upgradeTo.Release(), "--max-unavailable", "50%", "--no-prompt")
	sim.run.reached[slurmUpgraded] = sim.upgraded
}

// finishUpgrade runs an interrupted upgrade again, as the plugin asks the operator to.
func (sim *simulation) finishUpgrade() {
	if sim.upgradeTo != (slurm.Version{}) && !sim.upgraded && sim.controllerDifference() == "" {
		// An upgrade leaves out a node that is in other maintenance. An action that had to wait may have begun one since.
		for _, node := range sim.realNodes() {
			if sim.maintenance[node] || sim.Node(node).Reason == "muster: maintenance" {
				over := sim.act(sim.primary, "set-maintenance", values{"nodes": node, "drain": false})
				sim.maintenance[node] = !over
			}
		}
		sim.runUpgrade(2*time.Minute, sim.clearJobs)
	}
}

func (sim *simulation) upgradeDifference() string {
	if sim.upgradeTo != (slurm.Version{}) && !sim.upgraded {
		return "the upgrade does not finish"
	}
	return ""
}
