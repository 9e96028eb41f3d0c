package simulations

import (
	"slices"
	"time"
)

var churnFamily = family{name: "churn", moves: []move{{(*simulation).churn, 1, true}}}

// churn cuts a node's power, and changes the model steadily for longer than Slurm may take to miss the node.
func (sim *simulation) churn() {
	if sim.churned {
		return
	}
	with(sim, slices.DeleteFunc(sim.someUnits(), sim.runsController), func(unit string) {
		sim.note("power cut on the machine of %s, and churn", unit)
		sim.machine(unit).PowerOff()
		sim.churned = true
		sim.run.reached[churnWithDeadNode] = true
		pause := pick(sim, 25*time.Second, 50*time.Second, 80*time.Second)
		for end := sim.Now().Add(deadNodeLimit + 2*lookInterval); sim.Now().Before(end); sim.check() {
			pick(sim, sim.addUnit, sim.removeUnit, sim.changeSettings)()
			sim.Advance(pause)
		}
	})
}
