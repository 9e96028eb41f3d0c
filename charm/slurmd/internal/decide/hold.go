package decide

import (
	"errors"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// IdlePatience is how long a machine must show no job when Slurm does not answer.
	IdlePatience = 20 * time.Second
	// reportPatience is how long finished jobs may try to report to a controller that Juju no longer shows.
	reportPatience = 5 * time.Minute
	// stallTimeout is how long slurmctld may be silent before the hold counts as stalled.
	stallTimeout = 5 * time.Minute
)

// Look is one observation of a leaving node, made once it has been drained.
type Look struct {
	Now time.Time
	// Jobs is Slurm's answer, unless Err says why there is none, or why the node could not be drained.
	Jobs []slurm.Job
	Err  error
	// Machine and Slurmd are read only if Slurm gave no answer.
	Machine Machine
	Slurmd  Slurmd
	// Sessions holds the srun and salloc commands that run on the machine.
	Sessions []string
	// Controller is read only if [Hold.NeedsController] says so, since goal-state is slow.
	Controller Controller
}

// Answered reports whether Slurm answered, if only to say that it has no such node.
func (l Look) Answered() bool { return l.Err == nil || errors.Is(l.Err, slurm.ErrNoSuchNode) }

// Slurmd is the state of the node's daemon. Neither Running nor Stopped is set while it keeps failing to start.
type Slurmd struct {
	Unknown, Running, Stopped, Masked bool
	// NeverStarted is set if it has not been up since the boot, which has ended any job that the node was part of.
	NeverStarted bool
	// TurnedAway is set if slurmctld refused its latest attempt to start.
	TurnedAway bool
}

// MayBeAllocated reports whether a node that shows no job, and gets no answer from Slurm, may be part
// of one all the same. It is not if slurmd has not run since the boot, or if slurmctld refuses it.
func (l Look) MayBeAllocated() bool {
	switch slurmd := l.Slurmd; {
	case slurmd.NeverStarted:
		return false
	case slurmd.Unknown || slurmd.Stopped:
		return true
	case slurmd.Running:
		return !slurm.SignatureRefused(l.Err)
	}
	return !l.Slurmd.TurnedAway
}

// Controller is what Juju says will become of the controller.
type Controller int

// What can become of it.
const (
	// ControllerUnknown is waited for like one that stays.
	ControllerUnknown Controller = iota
	ControllerStays
	ControllerLeaves
	// ControllerUnseen means that it has gone, or only that the relation has.
	ControllerUnseen
)

// MayStay reports whether an answer from slurmctld must be waited for.
func (c Controller) MayStay() bool { return c == ControllerUnknown || c == ControllerStays }

// ControllerOf reads goal-state. allocated is set if the relation ended while the node had jobs.
func ControllerOf(goal juju.EndpointGoal, allocated bool) Controller {
	for _, state := range goal.Units {
		if !state.Dying() {
			return ControllerStays
		}
	}
	switch {
	case len(goal.Units) > 0:
		return ControllerLeaves
	case allocated && len(goal.Apps) == 0:
		return ControllerUnknown
	}
	return ControllerUnseen
}

// Hold is a leaving node's wait for its jobs, with what it remembers from one look to the next.
type Hold struct {
	// Reason is the text of the node's drain.
	Reason string
	// AwaitsSessions is set if the srun and salloc commands on the machine would end with it.
	AwaitsSessions bool
	// NeedsSlurmd is set if only this slurmd can sign the machine's requests to slurmctld.
	NeedsSlurmd bool

	// lastAnswer is what Slurm last said is on the node.
	lastAnswer Work
	// quietSince is when the machine became quiet, while Slurm does not answer.
	quietSince time.Time
	// silentSince is when Slurm stopped answering.
	silentSince time.Time
	controller  Controller
	// These say whether Juju has been asked about the controller.
	askedWhileSlurmUp, askedWhileSlurmDown bool
}

// Verdict is what follows from a look.
type Verdict struct {
	// StartSlurmd is set if slurmd has been stopped, since no answer can come without it.
	StartSlurmd bool
	// Over is set once there is no Work to wait for.
	Over bool
	// Stalled is set if nothing runs on the machine, and the hold only waits for a slurmctld that has long been silent.
	Stalled bool
	Work    Work
}

// NeedsDrain reports whether the node must be drained before its jobs are looked at, so that none can follow
// the answer. Muster's other reasons are replaced, since each could be lifted. An operator's reason stays.
func (h Hold) NeedsDrain(node slurm.Node) bool {
	cause, ours := membership.CauseOf(node.Reason)
	return !node.OutOfService() || ours && cause != membership.CauseLost && !strings.HasPrefix(node.Reason, h.Reason)
}

// work believes Slurm. Without it, the jobs of its last answer count until it says that they have ended.
func (h Hold) work(look Look) Work {
	if look.Answered() {
		return WorkOf(look.Jobs)
	}
	found := look.Machine.Work()
	switch {
	case found.Level != Idle || !look.MayBeAllocated():
	case h.lastAnswer.Level != Idle:
		found = h.lastAnswer
		found.Level = Reporting
	default:
		found = Work{Level: Unconfirmed}
	}
	found.Masked = h.NeedsSlurmd && look.Slurmd.Stopped && look.Slurmd.Masked
	return found
}

// NeedsController reports whether this look needs Juju's word on the controller. Juju is asked as soon as
// there are jobs, because in destroy-model the controller vanishes from goal-state before a request to
// Slurm has timed out. After that it is asked only while the answer could decide the wait, or slurmd cannot start.
func (h Hold) NeedsController(look Look) bool {
	switch level := h.work(look).Level; {
	case level == Idle:
		return false
	case look.Answered():
		return !h.askedWhileSlurmUp && h.controller != ControllerLeaves
	default:
		return level != Working || !h.askedWhileSlurmDown || !look.Slurmd.Running && !look.Slurmd.Stopped
	}
}

// Next is the rule of the hold. It returns the verdict on a look, and the hold to use for the next.
func (h Hold) Next(look Look) (Hold, Verdict) {
	verdict := Verdict{Work: h.work(look)}
	asked := h.NeedsController(look)
	// A controller that was seen leaving has gone once it is unseen. Only a unit that was added since undoes that.
	if asked && (h.controller != ControllerLeaves || look.Controller == ControllerStays) {
		h.controller = look.Controller
	}
	if look.Answered() {
		if h.controller != ControllerLeaves {
			h.controller = ControllerStays
		}
		h.lastAnswer, h.quietSince, h.askedWhileSlurmDown, h.askedWhileSlurmUp = verdict.Work, time.Time{}, false, h.askedWhileSlurmUp || asked
		h.silentSince = time.Time{}
		verdict.Over = verdict.Work.Level == Idle
	} else {
		h.askedWhileSlurmDown = h.askedWhileSlurmDown || asked
		verdict.StartSlurmd = h.NeedsSlurmd && look.Slurmd.Stopped && !look.Slurmd.Masked
		h.quietSince, verdict.Over = h.quietFor(look.Now, verdict.Work.Level)
		if h.silentSince.IsZero() {
			h.silentSince = look.Now
		}
		nothingRuns := verdict.Work.Level != Working && len(look.Sessions) == 0
		verdict.Stalled = nothingRuns && look.Now.Sub(h.silentSince) >= stallTimeout
	}
	if verdict.Over && h.AwaitsSessions && len(look.Sessions) > 0 {
		verdict.Over, verdict.Work = false, Work{Level: Working, Sessions: look.Sessions}
	}
	return h, verdict
}

// quietFor decides, while Slurm does not answer, whether the machine has been quiet for long enough.
func (h Hold) quietFor(now time.Time, level Level) (since time.Time, over bool) {
	// A slurmstepd holds its job's result. Without it, a controller that returns would run the job again.
	// And only slurmctld knows whether a node that shows no job is part of one.
	if level == Working || level != Idle && h.controller.MayStay() {
		return time.Time{}, false
	}
	if since = h.quietSince; since.IsZero() {
		since = now
	}
	if level == Reporting && h.controller == ControllerUnseen {
		return since, now.Sub(since) >= reportPatience
	}
	return since, now.Sub(since) >= IdlePatience
}

// DownReason returns the text with which a node is set DOWN when its hold is cut short. An operator's words stay.
func DownReason(node slurm.Node, why string) string {
	if _, ours := membership.CauseOf(node.Reason); !ours && node.Reason != "" && node.OutOfService() {
		return node.Reason
	}
	return membership.CauseLeaving.Reason(why)
}

// Empty reports whether a node has no job and can get none. Its jobs must have been read after it.
func Empty(node slurm.Node, jobs []slurm.Job) bool {
	return node.OutOfService() && !node.Busy() && WorkOf(jobs).Level == Idle
}
