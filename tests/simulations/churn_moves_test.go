package simulations

import (
	"slices"
	"time"
)

var churnFamily = family{name: "churn", moves: []move{{(*simulation).churn, 1, true}}}

// churn cuts a node's power, and then keeps changing the model for longer than Slurm may take to mark the node down.
func (sim *simulation) churn() {
	if sim.churned {
		return
	}
	withOneOf(sim, slices.DeleteFunc(sim.someUnits(), sim.runsController), func(unit string) {
		sim.note("power cut on the machine of %s, and churn", unit)
		sim.machine(unit).PowerOff()
		sim.churned = true
		sim.run.reached[churnWithDeadNode] = true
		pause := pick(sim, 25*time.Second, 50*time.Second, 80*time.Second)
		end := sim.Now().Add(deadNodeLimit + 2*observeInterval)
		for sim.Now().Before(end) {
			pick(sim, sim.addUnit, sim.removeUnit, sim.changeSettings)()
			sim.Advance(pause)
			sim.check()
		}
	})
}
