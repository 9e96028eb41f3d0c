package simulations

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// The excuses for a start from an older state.
const (
	unsaved   clustertest.Excuse = "slurmctld died before it had saved"
	abandoned clustertest.Excuse = "the operator gave up the queue"
	restored  clustertest.Excuse = "the operator restored a backup with force"
)

const (
	// checkpointInterval is how long Slurm may take to try a failed save again.
	checkpointInterval = 5 * time.Minute
	// passInterval is how long a sound controller may take to see an operator's drain, with a slow agent.
	passInterval = 100 * time.Second
)

// rollback records a move after which slurmctld may start from an older state, or from none. It excuses the jobs that
// have changed since that state.
type rollback struct {
	why    clustertest.Excuse
	causes []slurmtest.Cause
	since  time.Time
	// over reports whether the slurmctld that now answers has started from the older state, which ends the excuse.
	over func() bool
}

// rollbackExcuse returns why a job may go back to an older state, or "". An empty cause stands for any.
func (sim *simulation) rollbackExcuse(job *followedJob, cause slurmtest.Cause) clustertest.Excuse {
	for _, r := range sim.rollbacks {
		if !job.changed.Before(r.since) && (cause == "" || slices.Contains(r.causes, cause)) {
			sim.run.reached["a job is excused: "+feature(r.why)] = true
			return r.why
		}
	}
	return ""
}

func (sim *simulation) slurmAnswers() bool {
	controller := sim.Slurm.InControl()
	return controller != nil && controller.ReachesController()
}

func (sim *simulation) endRollbacks() {
	if sim.slurmAnswers() {
		sim.rollbacks = slices.DeleteFunc(sim.rollbacks, func(r rollback) bool { return r.over() })
		if sim.isIdle(sim.primary) && sim.Now().After(sim.restoreBegan) {
			sim.restoreBegan = time.Time{}
		}
	}
}

// beforeSavesFail tells the checker that a move is about to break the disk or storage that has the state.
func (sim *simulation) beforeSavesFail() {
	if !sim.savesMayHaveFailed() {
		sim.savesFailFrom = sim.Now()
	}
	sim.savesFailUntil = sim.Now()
	sim.restartTimers()
}

// followSaves extends the time in which saves may fail, while the state's disk or storage is broken.
func (sim *simulation) followSaves() {
	if sim.stateDiskFilled || sim.Machine(sim.primary).Storage() != clustertest.Mounted {
		sim.savesFailUntil = sim.Now().Add(observeInterval)
	}
}

func (sim *simulation) savesMayHaveFailed() bool {
	return sim.Now().Sub(sim.savesFailUntil) <= checkpointInterval
}

// beforeKill tells the checker that a move is about to end a machine's slurmctld without a save. Slurm saves every few
// seconds if it can, so only the changes since its last save may be lost.
func (sim *simulation) beforeKill(m *clustertest.Machine) {
	sim.beforeRestart()
	if sim.Slurm.InControl() != m.Slurm {
		return
	}
	sim.followJobs()
	sim.excuseUnsent()
	lost := rollback{why: unsaved, causes: []slurmtest.Cause{slurmtest.KilledUnsaved, slurmtest.StoppedUnsaved}, since: sim.Now()}
	if sim.savesMayHaveFailed() {
		lost.causes = append(lost.causes, slurmtest.SaveFailed)
		lost.since = sim.savesFailFrom
	}
	lost.since = lost.since.Add(-slurmtest.SaveInterval)
	lost.over = func() bool { return true }
	sim.rollbacks = append(sim.rollbacks, lost)
	sim.forgetHoldsSince(lost.since)
	sim.forgetDrainsSince(lost.since)
}

// beforeFencing is called as the guard stops slurmctld. The stop excuses a loss only if a move has harmed the pair or
// its storage.
func (sim *simulation) beforeFencing() {
	sim.beforeRestart()
	if sim.pairHarmed || sim.savesMayHaveFailed() {
		sim.beforeKill(sim.Machine(cmp.Or(sim.InControl(), sim.primary)))
	}
}

// giveUpQueue tells the checker that the operator has agreed to lose the queue. The drains that a pass has seen must
// still survive.
func (sim *simulation) giveUpQueue() {
	sim.givenUp = true
	// Shared storage keeps all but what could not be saved there.
	cause := slurmtest.StateLost
	if sim.sharesState() {
		cause = slurmtest.SaveFailed
	}
	if sim.sharesState() && !sim.savesMayHaveFailed() {
		return
	}
	holder := sim.primary
	sim.rollbacks = append(sim.rollbacks, rollback{why: abandoned, causes: []slurmtest.Cause{cause}, over: func() bool {
		return sim.primary != holder && sim.Slurm.InControl() == sim.Machine(sim.primary).Slurm
	}})
}

func (sim *simulation) forgetHoldsSince(since time.Time) {
	maps.DeleteFunc(sim.heldJobs, func(id string, _ bool) bool { return !sim.followed(id).changed.Before(since) })
}

func (sim *simulation) forgetDrainsSince(since time.Time) {
	for node, ordered := range sim.ordered {
		if !ordered.Before(since) {
			sim.ForgetDrain(node)
			sim.mayBeDrained[node] = true
		}
	}
}

// followPasses notes up to when the controller must have seen what the operator did.
func (sim *simulation) followPasses() {
	switch {
	case !sim.controllerIsSound():
		sim.soundSince = sim.Now()
	case sim.Now().Sub(sim.soundSince) > passInterval:
		sim.seenUntil = sim.Now().Add(-passInterval)
	}
}
