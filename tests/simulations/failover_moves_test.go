package simulations

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// One simulation in pairedEvery has two controllers on shared storage. The number is prime, so these simulations cover
// every version of Juju and Slurm.
const pairedEvery = 7

func (sim *simulation) sharesState() bool { return sim.run.number%pairedEvery == 0 }

func (sim *simulation) ledgerPath() string {
	return cmp.Or(sim.Machine(sim.primary).StateDir(), stateDir) + "/muster-ledger.json"
}

// becomePair moves the state to shared storage and adds a standby, while the simulation's first jobs run.
func (sim *simulation) becomePair() {
	sim.Model.SetConfig(controllerApp, values{"state-directory": clustertest.SharedStorage})
	sim.Model.AddUnit(controllerApp)
	sim.Until("the standby is ready", sim.standbyIsReady)
}

func (sim *simulation) standbyIsReady() bool {
	return sim.standby() != "" && strings.Contains(sim.Status(sim.primary), " "+sim.standby()+" is ready")
}

// followControl notes a takeover.
func (sim *simulation) followControl() {
	if unit := sim.InControl(); sim.sharesState() && unit != "" && unit != sim.primary {
		sim.note("%s is in control", unit)
		sim.becomePrimary(unit)
		sim.restartTimers()
		sim.run.reached[takeover] = true
	}
}

func (sim *simulation) harmPair() {
	standby := sim.standby()
	if !sim.sharesState() || standby == "" {
		return
	}
	victim := pick(sim, sim.primary, sim.primary, standby)
	m := sim.machine(victim)
	harm := pick(sim, "power cut", "power cut", "severance", "severance and a hang", "storage fault", "repair")
	// Cutting the controllers apart would also cut off a node on one of their machines. harmMachine covers that case.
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
		sim.machine(standby).Slurm.Sever(sim.Machine(sim.primary).Slurm)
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
