package simulations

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
	if leader == nil {
		return
	}
	rotated := sim.act(leader.Name(), "rotate-auth-key", nil)
	if rotated {
		sim.run.reached[keyRotation] = true
	}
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
