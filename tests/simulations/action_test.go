package simulations

import (
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// act runs an action, and reports whether it has succeeded.
func (sim *simulation) act(unit, action string, params values) bool {
	return sim.perform(unit, action, params).Status == jujutest.ActionCompleted
}

func hasEnded(action *jujutest.Action) bool {
	return action.Status != jujutest.ActionPending && action.Status != jujutest.ActionRunning
}

// perform runs an action, and returns it however it has ended.
func (sim *simulation) perform(unit, action string, params values) *jujutest.Action {
	sim.note("%s on %s %v", action, unit, params)
	run := sim.Try(unit, action, params)
	if run.Status != jujutest.ActionCompleted {
		sim.run.Logf("         it is %s: %s", run.Status, run.Message)
	}
	return run
}

// addUnitTo is juju add-unit, for any application.
func (sim *simulation) addUnitTo(app string) {
	unit := sim.Model.AddUnit(app)
	sim.note("add %s", unit.Name())
}

// remove is juju remove-unit, for a unit of any application.
func (sim *simulation) remove(unit string) {
	sim.note("remove %s", unit)
	if unit == sim.primary && sim.Model.Unit(unit).Life() == jujutest.Alive {
		sim.successor = sim.standby()
	}
	sim.beforeRemoval(unit)
	sim.Model.RemoveUnit(unit)
}
