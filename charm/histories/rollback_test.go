package histories

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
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

// rollback is a move after which slurmctld may start from an older state, or from none. It excuses the jobs that
// have changed since that state.
type rollback struct {
	why    clustertest.Excuse
	causes []slurmtest.Cause
	since  time.Time
	// over reports that a slurmctld which answers now has started from that state, which ends the excuse.
	over func() bool
}

// rolledBack returns why a job may go back to an older state, or "". An empty cause stands for any.
func (h *history) rolledBack(job *followedJob, cause slurmtest.Cause) clustertest.Excuse {
	for _, r := range h.rollbacks {
		if !job.changed.Before(r.since) && (cause == "" || slices.Contains(r.causes, cause)) {
			h.run.reached["a job is excused: "+feature(r.why)] = true
			return r.why
		}
	}
	return ""
}

func (h *history) slurmAnswers() bool {
	controller := h.Slurm.InControl()
	return controller != nil && controller.ReachesController()
}

func (h *history) endRollbacks() {
	if h.slurmAnswers() {
		h.rollbacks = slices.DeleteFunc(h.rollbacks, func(r rollback) bool { return r.over() })
		if h.isIdle(h.primary) && h.Now().After(h.restoreBegan) {
			h.restoreBegan = time.Time{}
		}
	}
}

// beforeSavesFail goes with a fault of the disk or the storage that has the state.
func (h *history) beforeSavesFail() {
	if !h.savesMayHaveFailed() {
		h.savesFailFrom = h.Now()
	}
	h.savesFailUntil = h.Now()
	h.restartClocks()
}

// followSaves notes how long such a fault lasts.
func (h *history) followSaves() {
	if h.stateDiskFilled || h.Machine(h.primary).Storage() != clustertest.Mounted {
		h.savesFailUntil = h.Now().Add(lookInterval)
	}
}

func (h *history) savesMayHaveFailed() bool {
	return h.Now().Sub(h.savesFailUntil) <= checkpointInterval
}

// beforeKill goes with a move that ends the slurmctld on a machine without a save. Slurm saves every few seconds
// if it can, so only what has changed since then may be lost.
func (h *history) beforeKill(m *clustertest.Machine) {
	h.beforeRestart()
	if h.Slurm.InControl() != m.Slurm {
		return
	}
	h.followJobs()
	h.excuseUnsent()
	lost := rollback{why: unsaved, causes: []slurmtest.Cause{slurmtest.KilledUnsaved, slurmtest.StoppedUnsaved}, since: h.Now()}
	if h.savesMayHaveFailed() {
		lost.causes = append(lost.causes, slurmtest.SaveFailed)
		lost.since = h.savesFailFrom
	}
	lost.since = lost.since.Add(-slurmtest.SaveInterval)
	lost.over = func() bool { return true }
	h.rollbacks = append(h.rollbacks, lost)
	h.forgetHoldsSince(lost.since)
	h.forgetDrainsSince(lost.since)
}

// beforeFencing is called as the guard stops slurmctld. That has an excuse only after a move against the pair.
func (h *history) beforeFencing() {
	h.beforeRestart()
	if h.pairHarmed || h.savesMayHaveFailed() {
		h.beforeKill(h.Machine(cmp.Or(h.InControl(), h.primary)))
	}
}

// giveUpQueue goes with a command that says to drop the queue. The drains that a pass has seen must outlive it.
func (h *history) giveUpQueue() {
	h.givenUp = true
	// Shared storage keeps all but what could not be saved there.
	cause := slurmtest.StateLost
	if h.sharesState() {
		cause = slurmtest.SaveFailed
	}
	if h.sharesState() && !h.savesMayHaveFailed() {
		return
	}
	holder := h.primary
	h.rollbacks = append(h.rollbacks, rollback{why: abandoned, causes: []slurmtest.Cause{cause}, over: func() bool {
		return h.primary != holder && h.Slurm.InControl() == h.Machine(h.primary).Slurm
	}})
}

func (h *history) forgetHoldsSince(since time.Time) {
	maps.DeleteFunc(h.heldJobs, func(id string, _ bool) bool { return !h.followed(id).changed.Before(since) })
}

func (h *history) forgetDrainsSince(since time.Time) {
	for node, ordered := range h.ordered {
		if !ordered.Before(since) {
			h.ForgetDrain(node)
			h.doubted[node] = true
		}
	}
}

// followPasses notes up to when the controller must have seen what the operator did.
func (h *history) followPasses() {
	switch {
	case !h.controllerIsSound():
		h.soundSince = h.Now()
	case h.Now().Sub(h.soundSince) > passInterval:
		h.seenUntil = h.Now().Add(-passInterval)
	}
}
