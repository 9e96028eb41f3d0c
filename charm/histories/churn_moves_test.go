package histories

import (
	"slices"
	"time"
)

var churnFamily = family{name: "churn", moves: []move{{(*history).churn, 1, true}}}

// churn cuts a node's power, and changes the model steadily for longer than Slurm may take to miss the node.
func (h *history) churn() {
	if h.churned {
		return
	}
	with(h, slices.DeleteFunc(h.someUnits(), h.runsController), func(unit string) {
		h.note("power cut on the machine of %s, and churn", unit)
		h.machine(unit).PowerOff()
		h.churned = true
		h.run.reached[churnWithDeadNode] = true
		pause := pick(h, 25*time.Second, 50*time.Second, 80*time.Second)
		for end := h.Now().Add(deadNodeLimit + 2*lookInterval); h.Now().Before(end); h.check() {
			pick(h, h.addUnit, h.removeUnit, h.changeSettings)()
			h.Advance(pause)
		}
	})
}
