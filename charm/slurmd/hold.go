package slurmd

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// idlePatience is how long a machine must show no job when Slurm does not answer.
	idlePatience = 20 * time.Second
	// reportPatience is how long finished jobs may try to report to a controller that Juju no longer shows.
	reportPatience = 5 * time.Minute
	// killPatience is how long requeued jobs get to exit. Slurm's KillWait is 30 s by default.
	killPatience = time.Minute
)

// drain keeps new jobs off a leaving node, and tells when its last job has ended.
type drain struct {
	host host.Host
	node string
	// reason is the text of the node's drain.
	reason     string
	controller func(context.Context) fate
	// sessions is set if the srun and salloc commands on the machine count too.
	sessions bool
	// needsSlurmd is set if only slurmd can sign the machine's requests.
	needsSlurmd bool

	quiet quietWait
	// allocated is what Slurm last said is on the node.
	allocated work
}

// hold keeps the machine for as long as it has work. Only the end of ctx makes it fail: any other
// error would let Juju take the machine.
func (d *drain) hold(ctx context.Context, record hold.Record, show func(work)) error {
	for start := d.host.Clock.Now(); ; {
		found, over := d.look(ctx)
		if over {
			return ctx.Err()
		}
		if why := record.CutShort(d.host); why != "" {
			return d.requeueJobs(ctx, why)
		}
		show(found)
		if err := record.Pause(ctx, d.host.Clock, start); err != nil {
			return err
		}
	}
}

// look drains the node if it must, and returns its work. over is set if there is none to wait for.
func (d *drain) look(ctx context.Context) (found work, over bool) {
	found, err := d.askSlurm(ctx)
	if err == nil {
		d.quiet.answered(ctx, found.level, d.controller)
		d.allocated, over = found, found.level == idle
	} else {
		masked := d.needsSlurmd && revive(ctx, daemonOn(d.host))
		found = d.lookAlone(ctx, err)
		found.masked = masked
		d.quiet.learn(ctx, found.level, d.controller)
		over = d.quiet.over(d.host.Clock.Now(), found.level)
	}
	if over && d.sessions {
		if sessions := hold.Sessions(d.host); len(sessions) > 0 {
			return work{level: working, sessions: sessions}, false
		}
	}
	return found, over
}

// revive starts a slurmd that an operator or an interrupted clean-up has stopped, since no answer can
// come without it. It reports whether a mask prevents that.
func revive(ctx context.Context, slurmd service.Service) (masked bool) {
	state, err := slurmd.State(ctx)
	if err != nil || !state.Stopped() {
		return false
	}
	if !state.Masked {
		// The next look tries again.
		_ = slurmd.Restart(ctx)
	}
	return state.Masked
}

// askSlurm drains the node, and only then asks for its jobs, so that none can follow the answer.
func (d *drain) askSlurm(ctx context.Context) (found work, err error) {
	client := clientOn(d.host)
	seen, err := client.Node(ctx, d.node)
	if err == nil && d.needed(seen) {
		_, err = client.Drain(ctx, []string{d.node}, d.reason)
	}
	var jobs []slurm.Job
	if err == nil {
		jobs, err = client.JobsOn(ctx, d.node)
	}
	if errors.Is(err, slurm.ErrNoSuchNode) {
		return work{}, nil
	}
	return workOf(jobs), err
}

// needed also replaces Muster's other reasons, each of which could be lifted. An operator's reason stays.
func (d *drain) needed(seen slurm.Node) bool {
	cause, ours := membership.CauseOf(seen.Reason)
	return !seen.OutOfService() || ours && cause != membership.CauseLost && !strings.HasPrefix(seen.Reason, d.reason)
}

// lookAlone judges without Slurm. The jobs of its last answer count until it says that they have ended.
func (d *drain) lookAlone(ctx context.Context, slurmErr error) work {
	found := lookForWork(ctx, d.host, d.node)
	switch {
	case found.level != idle || !mayBeAllocated(ctx, d.host, slurmErr):
		return found
	case d.allocated.level != idle:
		found = d.allocated
		found.level = reporting
		return found
	}
	return work{level: unvouched}
}

// mayBeAllocated reports whether a node that shows no job, and gets no answer from Slurm, may be part
// of one all the same. It is not if slurmd has not run since the boot, or if slurmctld refuses it.
func mayBeAllocated(ctx context.Context, h host.Host, slurmErr error) bool {
	if checks, err := health.Current(h); err == nil && !checks.Admitted {
		return false
	}
	slurmd := daemonOn(h)
	state, err := slurmd.State(ctx)
	switch {
	case err != nil || state.Stopped():
		return true
	case state.Running():
		return !errors.Is(slurmErr, slurm.ErrNotAuthenticated)
	}
	return !slurm.TurnedAway(slurmd.Journal(ctx))
}

// requeueJobs sets the node DOWN. If Slurm does not answer, it does the same itself once the node is silent.
func (d *drain) requeueJobs(ctx context.Context, why string) error {
	clock, client := d.host.Clock, clientOn(d.host)
	reason := membership.CauseLeaving.Reason(why)
	seen, err := client.Node(ctx, d.node)
	if _, ours := membership.CauseOf(seen.Reason); !ours && seen.Reason != "" && seen.OutOfService() {
		reason = seen.Reason
	}
	if err == nil {
		_, err = client.Down(ctx, []string{d.node}, reason)
	}
	// slurmd must live to kill them, or a job would run twice at once on a machine that stays.
	for start := clock.Now(); err == nil && clock.Now().Sub(start) < killPatience && lookForWork(ctx, d.host, d.node).level != idle; {
		err = clock.Sleep(ctx, time.Second)
	}
	return ctx.Err()
}
