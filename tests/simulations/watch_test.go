package simulations

import (
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// lookInterval is no longer than MinJobAge, so every job is seen to end before Slurm purges it.
const lookInterval = 10 * time.Second

// watch has the checker look at the cluster regularly, also while a move waits.
func (sim *simulation) watch() {
	sim.Model.Clock().AfterFunc(lookInterval, func() {
		sim.look()
		sim.watch()
	})
}

func (sim *simulation) look() {
	sim.followControl()
	sim.followJobs()
	sim.endRollbacks()
	sim.followRecords()
	sim.followSaves()
	sim.followPasses()
	sim.excuseUnreported()
	sim.excuseStrays()
	sim.checkOnlyCopy()
	sim.checkSessions()
	sim.checkDeadNodes()
	sim.checkStatuses()
}

// breach fails the simulation at its next check. A look can come in the middle of a hook, which must not be cut short.
func (sim *simulation) breach(format string, args ...any) {
	if !sim.run.Failed() {
		sim.note("the checker finds a breach")
	}
	sim.run.Errorf("broken promise: "+format, args...)
}

// beforePowerOff finds the work that goes with a machine. Slurm would report a lost job too, but only if a controller is left.
func (sim *simulation) beforePowerOff(m *clustertest.Machine) {
	if jobs := m.UnexcusedJobs(); len(jobs) > 0 {
		sim.breach("a job was lost: machine %s was destroyed under jobs %v", m.Juju.ID(), jobs)
	}
	sim.loseSessions(m, "its machine was destroyed")
}
