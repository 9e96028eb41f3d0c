package histories

import (
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	sitePartition = "PartitionName=site Nodes=ALL\n"
	badParameters = "SchedulerType=sched/none-such\n"
)

func (h *history) setParameters(text string) {
	h.parameters = text
	h.Model.SetConfig(controllerApp, values{"slurm-conf-parameters": text})
}

func (h *history) changeSettings() {
	text := shortTimers + pick(h, sitePartition, "", "MaxJobCount=5000\n") + pick(h, "", "", badParameters)
	h.note("settings %q", text)
	h.setParameters(text)
}

func (h *history) rotateKey() {
	leader := h.Model.Leader(controllerApp)
	if leader != nil && h.act(leader.Name(), "rotate-auth-key", nil) {
		h.run.reached[keyRotation] = true
	}
}

// standby returns the controller's other unit, or "".
func (h *history) standby() string {
	for _, unit := range h.Model.Units(controllerApp) {
		if unit.Name() != h.primary && unit.Life() == jujutest.Alive {
			return unit.Name()
		}
	}
	return ""
}

func (h *history) toggleStandby() {
	switch standby := h.standby(); {
	case h.replacing || h.sharesState():
	case standby != "":
		h.note("remove %s", standby)
		h.Model.RemoveUnit(standby)
	default:
		standby = h.Model.AddUnit(controllerApp).Name()
		h.note("add %s", standby)
		// Juju itself fails, and then retries, the hook of a leader that is deposed in the middle of it.
		if leader := h.Model.Leader(controllerApp); leader != nil && leader.RunningHook() == "" {
			h.Model.SetLeader(standby)
		}
	}
}
