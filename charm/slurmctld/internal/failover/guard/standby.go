package guard

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// standBy is for a daemon that runs, and has not been seen in control.
func (l *look) standBy(ctx context.Context, known state.Guard) (state.Guard, error) {
	control := l.shared.Control
	// The heartbeat alone proves nothing, since the controllers' order may have changed under it.
	if l.mayBeInControl() && l.answersInControl(ctx) {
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
	// A daemon that has only just taken control may have jobs to save, so a restart needs storage with room.
	why := l.whyOutdated()
	if why == "" || control.Unit == l.self.Unit || known.Problem != "" || l.answersInControl(ctx) {
		return known, nil
	}
	l.Log.InfoContext(ctx, "restarting the standby slurmctld", "cause", why)
	return known, l.daemon.Restart(ctx)
}

// mayBeInControl spares a standby a question at every look, since it logs an error for each.
func (l *look) mayBeInControl() bool {
	index := l.files.Index(l.self)
	return index == 0 || l.heartbeatErr != nil || !l.heartbeat.Time.IsZero() && l.heartbeat.Index == index
}

// whyOutdated returns why a standby must start afresh, or "".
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
	// The standby may have been in control between two looks. A daemon that has handed control back can hang
	// at its next takeover. One whose scontrol takeover came to nothing takes over at the first missed ping.
	case slices.ContainsFunc(l.rivals(), isNewRun):
		return "the slurmctld in control has started since"
	}
	return ""
}

// stopUnreported is for a daemon that has not been seen in control, and whose report cannot be written. After a
// timeout the other controllers take it for stopped, so by then it is killed if it has taken control or is about to.
func (l *look) stopUnreported(ctx context.Context, known state.Guard, problem error) error {
	if !isGone(l.shared.Err) && l.Host.Clock.Now().Sub(known.Reported) <= l.files.Timeout()/2 {
		return nil
	}
	if l.allAnswer(ctx) && !l.answersInControl(ctx) {
		return nil
	}
	return l.signal(ctx, kill, problem)
}
