package guard

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// keepControl is for a slurmctld that has been in control. It sends the signal that [judge] chooses.
func (l *look) keepControl(ctx context.Context, known state.Guard) (state.Guard, error) {
	signal, next := judge(known, l.observe(ctx))
	if signal != "" {
		if err := l.signal(ctx, signal, l.shared.Err); err != nil {
			return known, err
		}
	}
	// While Problem is set, hooks do not restart slurmctld. A restart would resume it, and it would save its stale
	// state.
	if next.Paused && next.Problem == "" {
		next.Problem = "slurmctld is paused, since another controller may be taking over"
	}
	return next, nil
}

func (l *look) observe(ctx context.Context) observation {
	seen := observation{
		now:       l.Host.Clock.Now(),
		storage:   l.shared.Err,
		fileHangs: l.fileHangs,
		control:   l.shared.Control,
		beat:      l.heartbeat.Time,
		timeout:   l.files.Timeout(),
		alone:     len(l.files.Entries()) == 1,
		allAnswer: func() bool { return l.allAnswer(ctx) },
		ports:     func() []port { return l.probeOthers(ctx) },
	}
	// No standby takes over while there is no heartbeat file, so that is as safe as a fresh heartbeat.
	if seen.beat.IsZero() && l.heartbeatErr == nil {
		seen.beat = seen.now
	}
	for _, report := range l.rivals() {
		index := l.files.Index(report.Host)
		// The index is -1 for a rival that this machine's slurm.conf does not list. That rival has started from newer
		// files, in which it may come first, so it counts as outranking.
		outranks := index < l.files.Index(l.self)
		seen.rivals = append(seen.rivals, rival{started: report.Started, fresh: l.shared.Fresh(report, seen.now), outranks: outranks})
	}
	return seen
}
