package histories

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// deadNodeLimit is the SlurmdTimeout of shortTimers, and a minute.
const deadNodeLimit = 180 * time.Second

// checkDeadNodes requires that a node without power goes down in time. Only a fault of the controller starts that time again.
func (h *history) checkDeadNodes() {
	before := h.deadSince
	h.deadSince = map[string]time.Time{}
	if !h.controllerIsSound() {
		return
	}
	for _, node := range h.Slurm.Nodes() {
		isDead := func(m *clustertest.Machine) bool { return !m.Juju.IsOn() && m.Juju.Address() == node.Address }
		// A drained node without jobs is out of the way already, and setting it down would replace its reason.
		if node.State == slurm.NodeDown || downOrDrained(node) && !node.Busy() || !slices.ContainsFunc(h.Machines(), isDead) {
			continue
		}
		since, known := before[node.Name]
		if !known {
			since = h.Now()
		}
		h.deadSince[node.Name] = since
		if h.Now().Sub(since) > deadNodeLimit {
			h.breach("a dead node is not down: %s has had no power since %s, and is %s", node.Name, since.Format(time.TimeOnly), node.StateText)
		}
	}
}

// restartClocks goes with a fault of the controller, and with an operator's resume.
func (h *history) restartClocks() {
	clear(h.deadSince)
	h.soundSince = h.Now()
}

// controllerIsSound reports that no move keeps slurmctld or the controller's passes from their work.
func (h *history) controllerIsSound() bool {
	m := h.Machine(h.primary)
	works := h.Slurm.InControl() == m.Slurm && h.slurmAnswers() && m.Storage() == clustertest.Mounted && !h.noGoalState && !h.stateDiskFilled
	return works && h.Model.Unit(h.primary).Life() == jujutest.Alive
}
