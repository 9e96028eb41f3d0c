package histories

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
)

// pairedEvery is the share of histories that have two controllers on shared storage. It is prime, so that
// they have every version of Juju and Slurm.
const pairedEvery = 7

func (h *history) sharesState() bool { return h.run.number%pairedEvery == 0 }

func (h *history) ledgerPath() string {
	return cmp.Or(h.Machine(h.primary).StateDir(), stateDir) + "/muster-ledger.json"
}

// becomePair moves the state and adds a backup, under the history's first jobs.
func (h *history) becomePair() {
	h.Model.SetConfig(controllerApp, values{"state-directory": clustertest.SharedStorage})
	h.Model.AddUnit(controllerApp)
	h.Until("the backup is ready", h.backupIsReady)
}

func (h *history) backupIsReady() bool {
	return h.standby() != "" && strings.Contains(h.Status(h.primary), " "+h.standby()+" is ready")
}

// followControl notes a takeover.
func (h *history) followControl() {
	if unit := h.InControl(); h.sharesState() && unit != "" && unit != h.primary {
		h.note("%s is in control", unit)
		h.becomePrimary(unit)
		h.restartClocks()
		h.run.reached[takeover] = true
	}
}

func (h *history) harmPair() {
	backup := h.standby()
	if !h.sharesState() || backup == "" {
		return
	}
	victim := pick(h, h.primary, h.primary, backup)
	m := h.machine(victim)
	harm := pick(h, "power cut", "power cut", "severance", "severance and a hang", "storage fault", "repair")
	// It would also cut a node on one of their machines off from its controller, which is the move "isolation".
	severs := strings.HasPrefix(harm, "severance")
	if severs && slices.ContainsFunc(h.units(), h.runsController) {
		return
	}
	h.severed = h.severed || severs
	h.pairHarmed = true
	h.note("%s on %s", harm, victim)
	switch harm {
	case "power cut":
		h.beforeKill(m)
		m.PowerOff()
	case "severance and a hang":
		h.beforeSavesFail()
		m.SetStorage(clustertest.Hanging)
		fallthrough
	case "severance":
		h.machine(backup).Slurm.Sever(h.Machine(h.primary).Slurm)
	case "storage fault":
		h.beforeSavesFail()
		m.SetStorage(pick(h, clustertest.Hanging, clustertest.Unmounted, clustertest.Full))
	case "repair":
		h.reconnect(m)
	}
	if h.oneIn(2) {
		h.Advance(90 * time.Second)
	}
}
