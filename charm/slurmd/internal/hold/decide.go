package hold

import (
	"strings"
	"time"

	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// quietPeriod is how long a machine must show no job before a hold ends without an answer from slurmctld.
	quietPeriod = 20 * time.Second
	// reportTimeout limits how long finished jobs may try to report to a controller that Juju no longer shows.
	reportTimeout = 5 * time.Minute
	// stallTimeout is how long slurmctld may be silent before the hold counts as stalled.
	stallTimeout = 5 * time.Minute
)

// observation is one reading of a leaving node, made after the attempt to drain it.
type observation struct {
	now time.Time
	// jobs is slurmctld's answer. It means nothing unless silence is nil.
	jobs []slurm.Job
	// silence is nil if slurmctld has answered, even if only to say that it has no such node.
	silence *silence
	// sessions holds the srun and salloc commands that run on the machine.
	sessions []string
	// controller is unknown unless [wait.needsController] has asked for it, since goal-state is slow.
	controller controllerFate
}

func (o observation) answered() bool { return o.silence == nil }

// silence is what the machine shows while slurmctld gives no answer.
type silence struct {
	// err is why there is no answer, or why the node could not be drained.
	err    error
	jobs   local.Jobs
	slurmd slurmdState
}

// mayBeAllocated reports whether a node that shows no job may be part of one all the same. It cannot be if
// slurmd has not run since the boot, or if slurmctld refuses this slurmd.
func (s silence) mayBeAllocated() bool {
	if s.slurmd.neverStarted {
		return false
	}
	switch s.slurmd.phase {
	case running:
		return !slurm.SignatureRefused(s.err)
	case starting:
		return !s.slurmd.turnedAway
	default:
		return true
	}
}

// slurmdPhase is what systemd says of slurmd.
type slurmdPhase int

const (
	// phaseUnknown means that systemd could not be asked.
	phaseUnknown slurmdPhase = iota
	// starting includes a slurmd that keeps failing to start.
	starting
	running
	stopped
)

type slurmdState struct {
	phase  slurmdPhase
	masked bool
	// neverStarted is set if slurmd has not been up since the boot, which has ended any job that the node was part of.
	neverStarted bool
	// turnedAway is set if slurmctld refused slurmd's latest attempt to start.
	turnedAway bool
}

// wait is a leaving node's wait for its jobs, with what it remembers from one observation to the next.
type wait struct {
	// reason is the text of the node's drain.
	reason string
	// awaitsSessions is set if the srun and salloc commands on the machine would end with the hold.
	awaitsSessions bool
	// needsSlurmd is set if only this slurmd can sign the machine's requests to slurmctld.
	needsSlurmd bool

	// lastAnswer is the work that slurmctld last had on the node.
	lastAnswer shared.Work
	// silentSince is when slurmctld stopped answering, and quietSince when the machine became quiet after that.
	silentSince, quietSince time.Time
	controller              controllerFate
	// These are set once Juju has been asked about the controller: beside an answer, and in the present silence.
	askedWhileAnswered, askedWhileSilent bool
}

// verdict is what follows from an observation.
type verdict struct {
	work shared.Work
	// over is set once there is no work to wait for.
	over bool
	// stalled is set if nothing runs on the machine, and the hold only waits for a slurmctld that has long been silent.
	stalled bool
	// startSlurmd is set if slurmd has been stopped, since no answer can come without slurmd.
	startSlurmd bool
	// masked replaces startSlurmd if an operator has masked slurmd.
	masked bool
}

// needsDrain reports whether the node must be drained before its jobs are read, so that no job can start after
// the reading. Muster's other reasons are replaced, since the controller could lift them. An operator's reason stays.
func (w wait) needsDrain(node slurm.Node) bool {
	if !node.OutOfService() {
		return true
	}
	cause, ours := membership.CauseOf(node.Reason)
	return ours && cause != membership.CauseLost && !strings.HasPrefix(node.Reason, w.reason)
}

// jobs returns the work on the node, apart from sessions. An answer from slurmctld is believed. Without one,
// the jobs of the last answer count until slurmctld says that they have ended.
func (w wait) jobs(seen observation) shared.Work {
	if seen.answered() {
		return shared.Evidence{Allocated: shared.WorkOf(seen.jobs)}.Work()
	}
	work := shared.Evidence{Local: seen.silence.jobs.Work(), AnswerMissing: seen.silence.mayBeAllocated()}.Work()
	if work.Level == shared.Unconfirmed && w.lastAnswer.Level != shared.Idle {
		work = w.lastAnswer
		work.Level = shared.Reporting
	}
	return work
}

// needsController reports whether to ask Juju what will become of the controller. Juju is asked as soon as
// there are jobs, because in destroy-model the controller vanishes from goal-state before a request to Slurm
// has timed out. After that, Juju is asked only while its answer could end the wait, or slurmd cannot start.
func (w wait) needsController(seen observation) bool {
	switch level := w.jobs(seen).Level; {
	case level == shared.Idle:
		return false
	case seen.answered():
		return !w.askedWhileAnswered && w.controller != controllerLeaves
	default:
		phase := seen.silence.slurmd.phase
		return level != shared.Working || !w.askedWhileSilent || phase == starting || phase == phaseUnknown
	}
}

// next is the rule of the hold. It returns the wait to use for the next observation, and the verdict on this one.
func (w wait) next(seen observation) (wait, verdict) {
	work := w.jobs(seen)
	asked := w.needsController(seen)
	// A controller that was seen leaving has gone once it is unseen. Only a unit that was added since undoes that.
	if asked && (w.controller != controllerLeaves || seen.controller == controllerStays) {
		w.controller = seen.controller
	}
	var result verdict
	if seen.answered() {
		w, result = w.afterAnswer(work, asked)
	} else {
		w, result = w.afterSilence(seen, work, asked)
	}
	if result.over && w.awaitsSessions {
		sessions := shared.Evidence{Sessions: seen.sessions}.Work()
		if sessions.Level != shared.Idle {
			result.work = sessions
			result.over = false
		}
	}
	return w, result
}

func (w wait) afterAnswer(work shared.Work, asked bool) (wait, verdict) {
	if w.controller != controllerLeaves {
		w.controller = controllerStays
	}
	w.lastAnswer = work
	w.silentSince = time.Time{}
	w.quietSince = time.Time{}
	w.askedWhileSilent = false
	w.askedWhileAnswered = w.askedWhileAnswered || asked
	return w, verdict{work: work, over: work.Level == shared.Idle}
}

func (w wait) afterSilence(seen observation, work shared.Work, asked bool) (wait, verdict) {
	w.askedWhileSilent = w.askedWhileSilent || asked
	if w.silentSince.IsZero() {
		w.silentSince = seen.now
	}
	slurmd := seen.silence.slurmd
	lacksSigner := w.needsSlurmd && slurmd.phase == stopped
	nothingRuns := work.Level != shared.Working && len(seen.sessions) == 0
	result := verdict{
		work:        work,
		stalled:     nothingRuns && seen.now.Sub(w.silentSince) >= stallTimeout,
		startSlurmd: lacksSigner && !slurmd.masked,
		masked:      lacksSigner && slurmd.masked,
	}
	w.quietSince, result.over = w.quietFor(seen.now, work.Level)
	return w, result
}

// quietFor decides, while slurmctld is silent, whether the machine has been quiet for long enough.
func (w wait) quietFor(now time.Time, level shared.Level) (since time.Time, over bool) {
	// If the controller may return, only an idle node is quiet. A slurmstepd holds its job's result, without which
	// slurmctld would run the job again. And only slurmctld knows whether a node that shows no job is part of one.
	if level == shared.Working || level != shared.Idle && w.controller.mayStay() {
		return time.Time{}, false
	}
	since = w.quietSince
	if since.IsZero() {
		since = now
	}
	if level == shared.Reporting && w.controller == controllerUnseen {
		return since, now.Sub(since) >= reportTimeout
	}
	return since, now.Sub(since) >= quietPeriod
}

// downReason returns the reason with which a node is set DOWN when its hold is cut short. An operator's reason stays.
func downReason(node slurm.Node, why string) string {
	if _, ours := membership.CauseOf(node.Reason); !ours && node.Reason != "" && node.OutOfService() {
		return node.Reason
	}
	return membership.CauseLeaving.Reason(why)
}

// isEmpty reports whether a node has no job and can get none. The jobs must have been read after the node.
func isEmpty(node slurm.Node, jobs []slurm.Job) bool {
	return node.OutOfService() && !node.Busy() && shared.WorkOf(jobs).Level == shared.Idle
}

// blocksTakeover reports whether local work keeps a new slurmd from replacing the earlier one. A finished job
// may never reach another cluster's controller, so only a report to the same cluster is waited for.
func blocksTakeover(level shared.Level, sameCluster bool) bool {
	return level == shared.Working || level == shared.Reporting && sameCluster
}
