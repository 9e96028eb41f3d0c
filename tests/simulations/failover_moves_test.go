package simulations

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// pairedEvery is the share of simulations that have two controllers on shared storage. It is prime, so that
// they have every version of Juju and Slurm.
const pairedEvery = 7

func (sim *simulation) sharesState() bool { return sim.run.number%pairedEvery == 0 }

func (sim *simulation) ledgerPath() string {
	return cmp.Or(sim.Machine(sim.primary).StateDir(), stateDir) + "/muster-ledger.json"
}

// becomePair moves the state and adds a backup, under the simulation's first jobs.
func (sim *simulation) becomePair() {
	sim.Model.SetConfig(controllerApp, values{"state-directory": clustertest.SharedStorage})
	sim.Model.AddUnit(controllerApp)
	sim.Until("the backup is ready", sim.backupIsReady)
}

func (sim *simulation) backupIsReady() bool {
	return sim.standby() != "" && strings.Contains(sim.Status(sim.primary), " "+sim.standby()+" is ready")
}

// followControl notes a takeover.
func (sim *simulation) followControl() {
	if unit := sim.InControl(); sim.sharesState() && unit != "" && unit != sim.primary {
		sim.note("%s is in control", unit)
		sim.becomePrimary(unit)
		sim.restartClocks()
		sim.run.reached[takeover] = true
	}
}

func (sim *simulation) harmPair() {
	backup := sim.standby()
	if !sim.sharesState() || backup == "" {
		return
	}
	victim := pick(sim, sim.primary, sim.primary, backup)
	m := sim.machine(victim)
	harm := pick(sim, "power cut", "power cut", "severance", "severance and a hang", "storage fault", "repair")
	// It would also cut a node on one of their machines off from its controller, which is the move "isolation".
	severs := strings.HasPrefix(harm, "severance")
	if severs && slices.ContainsFunc(sim.units(), sim.runsController) {
		return
	}
	sim.severed = sim.severed || severs
	sim.pairHarmed = true
	sim.note("%s on %s", harm, victim)
	switch harm {
	case "power cut":
		sim.beforeKill(m)
		m.PowerOff()
	case "severance and a hang":
		sim.beforeSavesFail()
		m.SetStorage(clustertest.Hanging)
		fallthrough
	case "severance":
		sim.machine(backup).Slurm.Sever(sim.Machine(sim.primary).Slurm)
	case "storage fault":
		sim.beforeSavesFail()
		m.SetStorage(pick(sim, clustertest.Hanging, clustertest.Unmounted, clustertest.Full))
	case "repair":
		sim.reconnect(m)
	}
	if sim.oneIn(2) {
		sim.Advance(90 * time.Second)
	}
}
