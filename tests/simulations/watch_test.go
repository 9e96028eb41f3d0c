package simulations

import (
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// observeInterval is no longer than MinJobAge, so the checker sees every job end before Slurm purges it.
const observeInterval = 10 * time.Second

// watch makes the checker observe the cluster regularly, also while a move waits.
func (sim *simulation) watch() {
	sim.Model.Clock().AfterFunc(observeInterval, func() {
		sim.observe()
		sim.watch()
	})
}

// observe brings the checker up to date, and checks the promises that depend on time.
func (sim *simulation) observe() {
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
	sim.checkStranded()
}

// breach fails the simulation at its next check. It does not fail at once, since an observation can come in the middle
// of a hook.
func (sim *simulation) breach(format string, args ...any) {
	if !sim.run.Failed() {
		sim.note("the checker finds a breach")
	}
	sim.run.Errorf("broken promise: "+format, args...)
}

// beforePowerOff checks that no job or session is lost with a machine. Slurm would report a lost job too, but only while
// a controller is left.
func (sim *simulation) beforePowerOff(m *clustertest.Machine) {
	if jobs := m.UnexcusedJobs(); len(jobs) > 0 {
		sim.breach("a job was lost: machine %s was destroyed under jobs %v", m.Juju.ID(), jobs)
	}
	sim.loseSessions(m, "its machine was destroyed")
}

// check ends the simulation if a promise is broken. It adds the promises about held jobs and stopped partitions to those
// that every cluster checks.
func (sim *simulation) check() {
	sim.Check()
	sim.followControl()
	sim.followJobs()
	sim.endRollbacks()
	sim.followRecords()
	sim.checkOnlyCopy()
	sim.checkStranded()
	if sim.run.Failed() {
		sim.run.Fatalf("%s", sim.run.failure)
	}
	if len(sim.heldJobs) > 0 {
		for _, job := range sim.Slurm.Jobs() {
			if sim.heldJobs[job.ID] && job.State.Stage() != slurm.StageFinished && job.Reason != slurm.ReasonHeldByAdmin {
				sim.run.Fatalf("broken promise: the hold on job %s was lifted", job.ID)
			}
		}
	}
	for name, paused := range sim.paused {
		if state := sim.Partition(name).State; paused && (state == slurm.PartitionUp || state == slurm.PartitionDrain) {
			sim.run.Fatalf("broken promise: partition %s starts jobs again, though an operator stopped it", name)
		}
	}
}
