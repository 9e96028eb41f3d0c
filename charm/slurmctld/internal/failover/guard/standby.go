package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// watchStandby is for a slurmctld that runs, and has not been seen in control. problem is why its report
// could not be written.
func (l *look) watchStandby(ctx context.Context, known state.Guard, problem error) (state.Guard, error) {
	var standByErr, stopErr error
	if l.shared.Err == nil {
		known, standByErr = l.standBy(ctx, known)
	}
	if problem != nil && !known.InControl() {
		stopErr = l.stopUnreported(ctx, known, problem)
	}
	return known, errors.Join(standByErr, stopErr)
}

// standBy records that slurmctld has taken control, or else restarts it if it is out of date.
func (l *look) standBy(ctx context.Context, known state.Guard) (state.Guard, error) {
	// The heartbeat names its writer only by position in slurm.conf, and the order may have changed since it
	// was written. So slurmctld itself is asked.
	if l.mayBeInControl() && l.answersInControl(ctx) {
		return l.claimControl(ctx, known)
	}
	why := l.whyOutdated()
	if why == "" {
		return known, nil
	}
	// slurmctld may take control just before the restart, and then has jobs to save. So the storage must be writable.
	isRecordedInControl := l.shared.Control.Unit == l.self.Unit
	if isRecordedInControl || known.Problem != "" || l.answersInControl(ctx) {
		return known, nil
	}
	l.Log.InfoContext(ctx, "restarting the standby slurmctld", "cause", why)
	return known, l.daemon.Restart(ctx)
}

// claimControl writes this unit into the control record, unless the record names it already.
func (l *look) claimControl(ctx context.Context, known state.Guard) (state.Guard, error) {
	control := l.shared.Control
	if control.Unit != l.self.Unit {
		control = state.Control{Unit: l.self.Unit, Term: control.Term + 1}
		if err := l.store.Claim(control); err != nil {
			return known, err
		}
		l.Log.InfoContext(ctx, "slurmctld has taken control", "term", control.Term)
		l.wake(ctx)
	}
	known.Held = control
	known.Safe = l.Host.Clock.Now()
	return known, nil
}

// mayBeInControl reports whether it is worth asking slurmctld if it is in control. A standby logs an error each time
// that it is asked.
func (l *look) mayBeInControl() bool {
	index := l.files.Index(l.self)
	wroteHeartbeat := !l.heartbeat.Time.IsZero() && l.heartbeat.Index == index
	return index == 0 || l.heartbeatErr != nil || wroteHeartbeat
}

// whyOutdated returns why the standby slurmctld must be restarted, or "".
func (l *look) whyOutdated() string {
	isNewRun := func(rival state.Report) bool {
		inControl := rival.Unit == l.shared.Control.Unit && rival.InControl && l.shared.Fresh(rival, l.Host.Clock.Now())
		return inControl && !rival.Started.Equal(l.gate.Follows)
	}
	switch {
	// A reconfigure reaches only the daemon in control.
	case l.shared.Published.Files.Digest() != l.gate.Files:
		return "its files have changed"
	case state.KeyDigest(l.Host) != l.gate.Key:
		return "its key has changed"
	// When the slurmctld in control has restarted, this standby may have been in control meanwhile, unseen by the
	// guard. That leaves it unreliable: a slurmctld that has handed control back can hang at its next takeover, and
	// one whose scontrol takeover failed takes over at the first missed ping.
	case slices.ContainsFunc(l.rivals(), isNewRun):
		return "the slurmctld in control has started since"
	}
	return ""
}

// stopUnreported kills a slurmctld that has not been seen in control, and whose report cannot be written. After a
// timeout without a report the other controllers assume that it has stopped, so it must not be in control by then. It
// is spared while it is a standby and every controller answers, since it will then not take over.
func (l *look) stopUnreported(ctx context.Context, known state.Guard, problem error) error {
	reportedRecently := l.Host.Clock.Now().Sub(known.Reported) <= l.files.Timeout()/2
	if reportedRecently && !isGone(l.shared.Err) {
		return nil
	}
	if l.allAnswer(ctx) && !l.answersInControl(ctx) {
		return nil
	}
	return l.signal(ctx, kill, problem)
}
