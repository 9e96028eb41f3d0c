package simulations

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// deadNodeLimit is the SlurmdTimeout of shortTimers plus a minute.
const deadNodeLimit = 180 * time.Second

// checkDeadNodes requires that a node without power goes down in time. Only a fault of the controller starts that time again.
func (sim *simulation) checkDeadNodes() {
	before := sim.deadSince
	sim.deadSince = map[string]time.Time{}
	if !sim.controllerIsSound() {
		return
	}
	for _, node := range sim.Slurm.Nodes() {
		isDead := func(m *clustertest.Machine) bool { return !m.Juju.IsOn() && m.Juju.Address() == node.Address }
		// A drained node without jobs is out of the way already, and setting it down would replace its reason.
		if node.State == slurm.NodeDown || downOrDrained(node) && !node.Busy() || !slices.ContainsFunc(sim.Machines(), isDead) {
			continue
		}
		since, known := before[node.Name]
		if !known {
			since = sim.Now()
		}
		sim.deadSince[node.Name] = since
		if sim.Now().Sub(since) > deadNodeLimit {
			sim.breach("a dead node is not down: %s has had no power since %s, and is %s", node.Name, since.Format(time.TimeOnly), node.StateText)
		}
	}
}

// restartTimers restarts the time that the checker allows for a dead node to go down, and for a pass to see a drain. A
// move calls it at a fault of the controller or an operator's resume.
func (sim *simulation) restartTimers() {
	clear(sim.deadSince)
	sim.soundSince = sim.Now()
}

// controllerIsSound reports whether no move keeps slurmctld or the controller's passes from their work.
func (sim *simulation) controllerIsSound() bool {
	m := sim.Machine(sim.primary)
	works := sim.Slurm.InControl() == m.Slurm && sim.slurmAnswers() && m.Storage() == clustertest.Mounted && !sim.noGoalState && !sim.stateDiskFilled
	return works && sim.Model.Unit(sim.primary).Life() == jujutest.Alive
}
