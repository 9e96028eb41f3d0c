package simulations

import (
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	sitePartition = "PartitionName=site Nodes=ALL\n"
	badParameters = "SchedulerType=sched/none-such\n"
)

func (sim *simulation) setParameters(text string) {
	sim.parameters = text
	sim.Model.SetConfig(controllerApp, values{"slurm-conf-parameters": text})
}

func (sim *simulation) changeSettings() {
	text := shortTimers + pick(sim, sitePartition, "", "MaxJobCount=5000\n") + pick(sim, "", "", badParameters)
	sim.note("settings %q", text)
	sim.setParameters(text)
}

func (sim *simulation) rotateKey() {
	leader := sim.Model.Leader(controllerApp)
	if leader != nil && sim.act(leader.Name(), "rotate-auth-key", nil) {
		sim.run.reached[keyRotation] = true
	}
}

// standby returns the controller's other unit, or "".
func (sim *simulation) standby() string {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Name() != sim.primary && unit.Life() == jujutest.Alive {
			return unit.Name()
		}
	}
	return ""
}

func (sim *simulation) toggleStandby() {
	switch standby := sim.standby(); {
	case sim.replacing || sim.sharesState():
	case standby != "":
		sim.note("remove %s", standby)
		sim.Model.RemoveUnit(standby)
	default:
		standby = sim.Model.AddUnit(controllerApp).Name()
		sim.note("add %s", standby)
		// Juju itself fails, and then retries, the hook of a leader that is deposed in the middle of it.
		if leader := sim.Model.Leader(controllerApp); leader != nil && leader.RunningHook() == "" {
			sim.Model.SetLeader(standby)
		}
	}
}
