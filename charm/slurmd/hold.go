package slurmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// releasePath ends the hold. No action can reach a unit that waits in a hook.
	releasePath = stored.BootDir + "/release"

	// idlePatience is how long a machine must show no job when Slurm does not answer.
	idlePatience = 20 * time.Second
	// outagePatience is how long that is instead while the controller is expected back.
	outagePatience = 15 * time.Minute
	// reportPatience is how long finished jobs may try to report to a controller that Juju no longer shows.
	reportPatience = 5 * time.Minute
	// killPatience is how long requeued jobs get to exit. Slurm's KillWait is 30 s by default.
	killPatience = time.Minute
)

// hold keeps a leaving node's machine for as long as the node has jobs.
type hold struct {
	host            host.Host
	node, machineID string
	deadline        time.Time
	controller      func(context.Context) fate
	show            func(progress string)
}

// wait returns when the node has no job. Only the end of ctx makes it fail: any other error would
// let Juju take the machine.
func (h hold) wait(ctx context.Context) error {
	clock := h.host.Clock
	start := clock.Now()
	var quiet quietWait
	var allocated []string
	for {
		work, answered := h.drain(ctx)
		if answered && work.level == idle {
			return ctx.Err()
		}
		if answered {
			quiet, allocated = quietWait{}, work.jobs
		} else {
			work = h.lookAlone(ctx, allocated)
			quiet.learn(ctx, work.level, h.controller)
		}
		switch {
		case !answered && quiet.over(clock.Now(), work.level):
			return ctx.Err()
		case machine.Exists(h.host, releasePath):
			return h.requeueJobs(ctx, "released by an operator")
		case !clock.Now().Before(h.deadline):
			return h.requeueJobs(ctx, "drain-timeout ran out")
		}
		h.show(h.progress(work))
		if err := clock.Sleep(ctx, min(pollPause(clock.Now().Sub(start)), h.deadline.Sub(clock.Now()))); err != nil {
			return err
		}
	}
}

// lookAlone judges without Slurm. The jobs of its last answer count until it says that they have ended.
func (h hold) lookAlone(ctx context.Context, allocated []string) work {
	found := lookForWork(ctx, h.host, h.node)
	if found.level != idle {
		return found
	}
	// Without slurmd the node serves no job, and nothing here could hear from Slurm anyway.
	if state, err := daemonOn(h.host).State(ctx); err == nil && !state.Running() {
		return found
	}
	if len(allocated) > 0 {
		return work{level: reporting, jobs: allocated}
	}
	return work{level: unvouched}
}

// pollPause grows, since a whole partition may be waiting for a day.
func pollPause(held time.Duration) time.Duration {
	return min(max(2*time.Second, held/60), 15*time.Second)
}

func (h hold) progress(work work) string {
	if work.level <= unvouched {
		return "draining: slurmctld does not answer; making sure that no job runs here"
	}
	return fmt.Sprintf("draining: waiting for %s until %s; to requeue now, run `juju exec --machine %s -- touch %s`",
		work.name(), h.deadline.UTC().Format("2006-01-02 15:04:05 MST"), h.machineID, releasePath)
}

// drain keeps new jobs off the node, and only then asks for its jobs, so that none can follow the answer.
func (h hold) drain(ctx context.Context) (found work, answered bool) {
	client := clientOn(h.host)
	seen, err := client.Node(ctx, h.node)
	if err == nil && needsDrain(seen) {
		_, err = client.Drain(ctx, []string{h.node}, membership.CauseLeaving.Reason(""))
	}
	var jobs []slurm.Job
	if err == nil {
		jobs, err = client.JobsOn(ctx, h.node)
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
func (h hold) requeueJobs(ctx context.Context, why string) error {
	clock, client := h.host.Clock, clientOn(h.host)
	h.show("requeueing the node's jobs: " + why)
	reason := membership.CauseLeaving.Reason(why)
	seen, err := client.Node(ctx, h.node)
	if _, ours := membership.CauseOf(seen.Reason); !ours && seen.Reason != "" && health.OutOfService(seen) {
		reason = seen.Reason
	}
	if err == nil {
		_, err = client.Down(ctx, []string{h.node}, reason)
	}
	// slurmd must live to kill them, or a job would run twice at once on a machine that stays.
	for start := clock.Now(); err == nil && clock.Now().Sub(start) < killPatience && lookForWork(ctx, h.host, h.node).level != idle; {
		err = clock.Sleep(ctx, time.Second)
	}
	return ctx.Err()
}
