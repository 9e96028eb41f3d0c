package histories

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
)

// lookInterval is no longer than MinJobAge, so every job is seen to end before Slurm purges it.
const lookInterval = 10 * time.Second

// watch has the checker look at the cluster regularly, also while a move waits.
func (h *history) watch() {
	h.Model.Clock().AfterFunc(lookInterval, func() {
		h.look()
		h.watch()
	})
}

func (h *history) look() {
	h.followControl()
	h.followJobs()
	h.endRollbacks()
	h.followRecords()
	h.followSaves()
	h.followPasses()
	h.excuseUnreported()
	h.excuseStrays()
	h.checkOnlyCopy()
	h.checkSessions()
	h.checkDeadNodes()
	h.checkStatuses()
}

// breach fails the history at its next check. A look can come in the middle of a hook, which must not be cut short.
func (h *history) breach(format string, args ...any) {
	if !h.run.Failed() {
		h.note("the checker finds a breach")
	}
	h.run.Errorf("broken promise: "+format, args...)
}

// beforePowerOff finds the work that goes with a machine. Slurm would report a lost job too, but only if a controller is left.
func (h *history) beforePowerOff(m *clustertest.Machine) {
	if jobs := m.UnexcusedJobs(); len(jobs) > 0 {
		h.breach("a job was lost: machine %s was destroyed under jobs %v", m.Juju.ID(), jobs)
	}
	h.loseSessions(m, "its machine was destroyed")
}
