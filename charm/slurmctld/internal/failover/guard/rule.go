package guard

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// observation is what one look shows of a slurmctld that has been in control.
type observation struct {
	now time.Time
	// storage is why the shared storage could not be read.
	storage error
	// fileHangs is set if the file server answers, and only a file in the state's folder does not.
	fileHangs bool
	control   state.Control
	// beat is the last time at which Slurm's heartbeat kept the standbys back, or zero if that is not known.
	beat    time.Time
	timeout time.Duration
	// alone is set if slurm.conf lists no standby.
	alone bool
	// rivals is empty while the storage cannot be read.
	rivals []rival
	// allAnswer reports whether every controller answers a ping from here, and ports what the others' ports do.
	// Both are slow, so they are asked last.
	allAnswer func() bool
	ports     func() []port
}

// rival is another controller whose slurmctld may be running.
type rival struct {
	started time.Time
	// fresh is set if its guard has reported lately.
	fresh bool
	// outranks is set if it comes before this controller in slurm.conf. It then need not wait for the timeout.
	outranks bool
}

// The signals for slurmctld. A daemon that has lost control is killed, since one that is asked to stop
// would save its stale state over that of its successor.
const (
	kill   = "KILL"
	pause  = "STOP"
	resume = "CONT"
)

// longestLook is about how long the guard takes to pause a daemon again, if the storage fails just after a resume.
const longestLook = Interval + 2*lookTimeout

// judge returns the signal that a daemon which has been in control must get, or "", and what to remember.
// A pause is enough to keep two from being in control, and loses nothing, so it always comes first.
func judge(known state.Guard, seen observation) (signal string, next state.Guard) {
	// Storage that is full can still be read, but the others then hear nothing of this controller.
	unreported := known.Problem != "" || seen.storage != nil
	switch {
	case seen.storage == nil && seen.control != known.Held:
		return kill, known
	case known.Paused && mustMakeWay(known, seen):
		return kill, known
	case known.Paused && (unreported || isContested(known, seen)):
		return "", known
	case known.Paused:
		known.Paused = false
		return resume, known
	// slurmctld fails each job whose script it cannot read. On storage that hangs it only waits.
	case isGone(seen.storage):
		known.Paused = true
		return pause, known
	case seen.alone:
		known.Safe = seen.now
	case unreported:
	case seen.beat.After(known.Safe):
		known.Safe = seen.beat
	}
	// A standby takes over a whole timeout after it has last seen the heartbeat change or had an answer.
	if seen.now.Sub(known.Safe) > seen.timeout/2 && (known.Rivals || unreported) {
		if !seen.allAnswer() {
			known.Paused = true
			return pause, known
		}
		known.Answered = seen.now
	}
	return "", known
}

// isGone tells storage that fails, or is not mounted, from storage that hangs.
func isGone(storage error) bool { return storage != nil && !errors.Is(storage, machine.ErrHung) }

// waited returns the longest that a standby can have waited for this controller. A standby
// pings every third of a timeout, and its wait begins anew when it starts.
func waited(known state.Guard, seen observation, standbyStarted time.Time) time.Duration {
	heard := []time.Time{known.Safe, known.Answered.Add(-seen.timeout / 3), standbyStarted}
	return seen.now.Sub(slices.MaxFunc(heard, time.Time.Compare))
}

// isContested reports that a rival may have taken control unseen, or could before a resumed daemon is heard.
func isContested(known state.Guard, seen observation) bool {
	return slices.ContainsFunc(seen.rivals, func(r rival) bool {
		return r.outranks || waited(known, seen, r.started) > seen.timeout-longestLook
	})
}

// mustMakeWay reports that a rival's takeover is due. A paused daemon must then die: its port would
// still accept the clients, and they would never try the rival.
func mustMakeWay(known state.Guard, seen observation) bool {
	if seen.storage == nil {
		return slices.ContainsFunc(seen.rivals, func(r rival) bool { return r.fresh && waited(known, seen, r.started) >= seen.timeout })
	}
	if waited(known, seen, time.Time{}) < seen.timeout {
		return false
	}
	ports := seen.ports()
	// A silent rival may be cut off from this machine alone. But a file that hangs is what a dead one leaves behind.
	mayBeCutOff := known.Rivals && !seen.fileHangs
	return slices.Contains(ports, portOpen) || mayBeCutOff && slices.Contains(ports, portSilent)
}
