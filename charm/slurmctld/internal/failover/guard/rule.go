package guard

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// observation is what [judge] needs to know of one look, for a slurmctld that has been in control.
type observation struct {
	now time.Time
	// storage is why the shared storage could not be read.
	storage error
	// fileHangs is set if the file server answers, and only a file in the state's folder does not.
	fileHangs bool
	control   state.Control
	// beat is the time in Slurm's heartbeat file, or zero if the file could not be read. If there is no such file, no
	// standby can take over, and beat is now.
	beat time.Time
	// timeout is SlurmctldTimeout.
	timeout time.Duration
	// alone is set if slurm.conf lists no standby.
	alone bool
	// rivals is empty while the storage cannot be read.
	rivals []rival
	// allAnswer reports whether every controller answers a ping from here. ports tries the other controllers' ports.
	// Both are slow, so they are called only when the result matters.
	allAnswer func() bool
	ports     func() []port
}

// rival is another controller whose slurmctld may be running.
type rival struct {
	started time.Time
	// fresh is set if the rival's guard has reported within half the timeout.
	fresh bool
	// outranks is set if the rival comes before this controller in slurm.conf, and so can take control without waiting
	// for the timeout.
	outranks bool
}

// The signals for slurmctld. A daemon that has lost control is killed, since one that is asked to stop
// would save its stale state over that of its successor.
const (
	kill   = "KILL"
	pause  = "STOP"
	resume = "CONT"
)

// longestLook is about how long the guard needs to pause slurmctld again, if the storage fails just after a resume.
const longestLook = Interval + 2*lookTimeout

// judge returns the signal to send to a slurmctld that has been in control, or "", and the guard's next record.
// A pause is enough to keep two from being in control, and loses nothing. So slurmctld is killed without a pause
// only if another controller has already claimed control.
func judge(known state.Guard, seen observation) (signal string, next state.Guard) {
	if seen.storage == nil && seen.control != known.Held {
		return kill, known
	}
	// Full storage can be read, but takes no report. The other controllers may then assume that this one has stopped.
	unreported := known.Problem != "" || seen.storage != nil
	if known.Paused {
		return judgePaused(known, seen, unreported)
	}
	return judgeRunning(known, seen, unreported)
}

func judgePaused(known state.Guard, seen observation, unreported bool) (signal string, next state.Guard) {
	if mustMakeWay(known, seen) {
		return kill, known
	}
	if unreported || isContested(known, seen) {
		return "", known
	}
	known.Paused = false
	return resume, known
}

func judgeRunning(known state.Guard, seen observation, unreported bool) (signal string, next state.Guard) {
	// Without its storage, slurmctld would fail each job whose script it cannot read. On storage that hangs it only waits.
	if isGone(seen.storage) {
		known.Paused = true
		return pause, known
	}
	switch {
	case seen.alone:
		known.Safe = seen.now
	case !unreported && seen.beat.After(known.Safe):
		known.Safe = seen.beat
	}
	// A standby takes over a whole timeout after Safe at the earliest. Acting at half of that leaves time to spare.
	isOverdue := seen.now.Sub(known.Safe) > seen.timeout/2
	mayHaveRival := known.Rivals || unreported
	if !isOverdue || !mayHaveRival {
		return "", known
	}
	// A standby that can reach this controller does not take over, whatever the heartbeat says.
	if seen.allAnswer() {
		known.Answered = seen.now
		return "", known
	}
	known.Paused = true
	return pause, known
}

// isGone reports whether the storage returns errors or is not mounted. Storage that hangs is not gone.
func isGone(storage error) bool { return storage != nil && !errors.Is(storage, machine.ErrHung) }

// waited returns the longest time for which a standby can have heard nothing from this controller. The standby's count
// restarts at a heartbeat, at an answer to its ping, and at its own start. It pings every third of a timeout, so its
// last answer may be that much older than Answered.
func waited(known state.Guard, seen observation, standbyStarted time.Time) time.Duration {
	heard := []time.Time{known.Safe, known.Answered.Add(-seen.timeout / 3), standbyStarted}
	return seen.now.Sub(slices.MaxFunc(heard, time.Time.Compare))
}

// isContested reports whether it is unsafe to resume slurmctld. A rival that outranks it may have taken control
// without having recorded that yet. Any other rival may take over before the guard could pause slurmctld again.
func isContested(known state.Guard, seen observation) bool {
	return slices.ContainsFunc(seen.rivals, func(r rival) bool {
		return r.outranks || waited(known, seen, r.started) > seen.timeout-longestLook
	})
}

// mustMakeWay reports whether a rival's takeover is due. The paused slurmctld must then be killed: the kernel
// still accepts connections on its port, so clients would never try the rival.
func mustMakeWay(known state.Guard, seen observation) bool {
	if seen.storage == nil {
		return slices.ContainsFunc(seen.rivals, func(r rival) bool {
			return r.fresh && waited(known, seen, r.started) >= seen.timeout
		})
	}
	// The reports cannot be read, so only the other controllers' ports show whether there is a rival.
	if waited(known, seen, time.Time{}) < seen.timeout {
		return false
	}
	ports := seen.ports()
	if slices.Contains(ports, portOpen) {
		return true
	}
	// A rival with a silent port may be alive, and cut off only from this machine. But if the file server answers and
	// one file hangs, the rival is taken for dead: NFS blocks a file that a dead client had open.
	mayBeCutOff := known.Rivals && !seen.fileHangs
	return mayBeCutOff && slices.Contains(ports, portSilent)
}
