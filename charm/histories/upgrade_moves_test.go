package histories

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

var upgradeFamily = family{name: "upgrade", moves: []move{{(*history).upgrade, 1, true}}}

// upgrade begins or continues `juju slurm upgrade` to the next release, and interrupts it after a while.
func (h *history) upgrade() {
	if h.upgradeTo == (slurm.Version{}) {
		next := slices.Index(slurmVersions, h.firstRelease) + 1
		if next == len(slurmVersions) {
			return
		}
		h.upgradeTo = slurmVersions[next]
		h.OfferRelease(h.upgradeTo)
	}
	if !h.upgraded && h.oneIn(2) {
		h.runUpgrade(pick(h, 2*time.Second, 15*time.Second, 2*time.Minute), h.atTimesMove)
	}
}

func (h *history) runUpgrade(limit time.Duration, meanwhile func()) {
	h.upgraded = h.plugin(limit, meanwhile, "upgrade", "--to", h.upgradeTo.Release(), "--max-unavailable", "50%", "--no-prompt")
	h.run.reached[slurmUpgraded] = h.upgraded
}

// finishUpgrade is the operator running the command again, as it asks.
func (h *history) finishUpgrade() {
	if h.upgradeTo != (slurm.Version{}) && !h.upgraded && h.controllerDifference() == "" {
		// An upgrade leaves out a node that is in other maintenance. An action that had to wait may have begun one since.
		for _, node := range h.realNodes() {
			if h.maintenance[node] || h.Node(node).Reason == "muster: maintenance" {
				h.maintenance[node] = !h.act(h.primary, "set-maintenance", values{"nodes": node, "drain": false})
			}
		}
		h.runUpgrade(2*time.Minute, h.seeJobsOut)
	}
}

func (h *history) upgradeDifference() string {
	if h.upgradeTo != (slurm.Version{}) && !h.upgraded {
		return "the upgrade does not finish"
	}
	return ""
}
