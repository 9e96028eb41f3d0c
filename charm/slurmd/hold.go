package slurmd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// releasePath ends the hold. No action can reach a unit that waits in a hook.
	releasePath = stored.BootDir + "/release"

	// idlePatience is how long a machine must show no job when Slurm does not answer.
	idlePatience = 20 * time.Second
	// reportPatience is how long finished jobs may try to report to a controller that Juju no longer shows.
	reportPatience = 5 * time.Minute
	// killPatience is how long requeued jobs get to exit. Slurm's KillWait is 30 s by default.
	killPatience = time.Minute
)

// holdRecord is on disk because Juju commits nothing of a hook that a reboot ends.
type holdRecord struct {
	Instance string    `json:"instance"`
	Deadline time.Time `json:"deadline"`
}

var holdFile = stored.File[holdRecord]{Path: stored.Dir + "/hold.json", Version: 1}

// leave is the pass of a unit that is being removed.
func (w *worker) leave(ctx context.Context) error {
	h := w.unit.Host()
	// Juju 4 throws a blocked unit out of a dying relation, which would end the hold.
	leaving := juju.Maintenance("leaving the cluster")
	if daemon.ClientSocket.HeldByAnother(w.unit) {
		return leaving
	}
	if w.daemon.Managed() {
		_ = w.unit.SetStatus(ctx, leaving)
		if err := w.releaseDaemon(ctx); err != nil {
			return err
		}
	}
	_, holdErr := h.RemoveFile(holdFile.Path)
	return errors.Join(holdErr, removeChecks(h), forgetHardware(h), leaving)
}

func (w *worker) releaseDaemon(ctx context.Context) error {
	// A hold here would freeze the controller's hooks. None is needed, as the controller keeps the machine.
	if last, _ := tenancyFile.Load(w.unit.Host()); last.WithController && w.controllerFate(ctx) != controllerLeaves {
		if work, answered := w.drain(ctx); !answered || work.level != idle {
			return w.daemon.Abandon(ctx)
		}
	} else if err := w.hold(ctx); err != nil {
		return err
	}
	return daemon.Retire(ctx, w.daemon)
}

// hold returns when the node has no job. Only the end of ctx makes it fail: any other error would
// let Juju take the machine.
func (w *worker) hold(ctx context.Context) error {
	h := w.unit.Host()
	deadline, start := w.deadline(ctx), h.Clock.Now()
	wait := quietWait{}
	var shown juju.Status
	for {
		work, answered := w.drain(ctx)
		if answered && work.level == idle {
			return ctx.Err()
		}
		if answered {
			wait.since = time.Time{}
		} else if work = lookForWork(ctx, h, w.name); wait.over(h.Clock.Now(), work.level, w.controllerFate(ctx)) {
			return ctx.Err()
		}
		switch {
		case machine.Exists(h, releasePath):
			return w.requeueJobs(ctx, "released by an operator")
		case !h.Clock.Now().Before(deadline):
			return w.requeueJobs(ctx, "drain-timeout ran out")
		}
		if status := w.holdStatus(work, answered, deadline); status != shown && w.unit.SetStatus(ctx, status) == nil {
			shown = status
		}
		if err := h.Clock.Sleep(ctx, min(pollPause(h.Clock.Now().Sub(start)), deadline.Sub(h.Clock.Now()))); err != nil {
			return err
		}
	}
}

func (w *worker) deadline(ctx context.Context) time.Time {
	h := w.unit.Host()
	record, _ := holdFile.Load(h)
	if record.Instance != w.state.Instance {
		record = holdRecord{Instance: w.state.Instance, Deadline: h.Clock.Now().Add(w.options.drainTimeout).UTC()}
		// A release file from before this removal was not meant for these jobs.
		_, stale := h.RemoveFile(releasePath)
		if err := errors.Join(stale, holdFile.Save(h, record)); err != nil {
			w.unit.Log().WarnContext(ctx, "cannot record the start of the hold", "error", err)
		}
	}
	return record.Deadline
}

// pollPause grows, since a whole partition may be waiting for a day.
func pollPause(held time.Duration) time.Duration {
	return min(max(2*time.Second, held/60), 15*time.Second)
}

func (w *worker) holdStatus(work work, answered bool, deadline time.Time) juju.Status {
	if !answered && work.level == idle {
		return juju.Maintenance("draining: slurmctld does not answer; making sure that no job runs here")
	}
	return juju.Maintenance("draining: waiting for %s until %s; to requeue now, run `juju exec --machine %s -- touch %s`",
		work.name(), deadline.UTC().Format("2006-01-02 15:04:05 MST"), w.unit.MachineID(), releasePath)
}

// drain keeps new jobs off the node, and only then asks for its jobs, so that none can follow the answer.
func (w *worker) drain(ctx context.Context) (found work, answered bool) {
	client := w.slurm()
	seen, err := client.Node(ctx, w.name)
	if err == nil && needsDrain(seen) {
		_, err = client.Drain(ctx, []string{w.name}, membership.CauseLeaving.Reason(""))
	}
	var jobs []slurm.Job
	if err == nil {
		jobs, err = client.JobsOn(ctx, w.name)
	}
	for _, job := range jobs {
		if stage := job.State.Stage(); stage == slurm.StageLive || stage == slurm.StageUnknown {
			found = work{level: working, jobs: append(found.jobs, job.ID)}
		}
	}
	return found, err == nil || errors.Is(err, slurm.ErrNoSuchNode)
}

// needsDrain also replaces Muster's other causes, each of which could be lifted. An operator's reason stays.
func needsDrain(seen slurm.Node) bool {
	cause, ours := membership.CauseOf(seen.Reason)
	return !health.OutOfService(seen) || ours && cause != membership.CauseLeaving && cause != membership.CauseLost
}

// requeueJobs sets the node DOWN. If Slurm does not answer, it does the same itself once the node is silent.
func (w *worker) requeueJobs(ctx context.Context, why string) error {
	h, client := w.unit.Host(), w.slurm()
	w.unit.Log().WarnContext(ctx, "requeueing the node's jobs", "why", why)
	reason := membership.CauseLeaving.Reason(why)
	seen, err := client.Node(ctx, w.name)
	if _, ours := membership.CauseOf(seen.Reason); !ours && seen.Reason != "" && health.OutOfService(seen) {
		reason = seen.Reason
	}
	if err == nil {
		_, err = client.Down(ctx, []string{w.name}, reason)
	}
	// slurmd must live to kill them, or a job would run twice at once on a machine that stays.
	for start := h.Clock.Now(); err == nil && h.Clock.Now().Sub(start) < killPatience && lookForWork(ctx, h, w.name).level != idle; {
		err = h.Clock.Sleep(ctx, time.Second)
	}
	return ctx.Err()
}
