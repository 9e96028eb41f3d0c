package systemd

import (
	"cmp"
	"context"
	"strings"
	"time"
)

func (m *Manager) target(timer *unit) *unit {
	return m.unit(cmp.Or(timer.file.value("Unit"), strings.TrimSuffix(timer.name, ".timer")))
}

// arm sets a timer for the earliest of its monotonic triggers that has not fired yet.
func (m *Manager) arm(timer *unit) {
	timer.alarm.Cancel()
	service := m.target(timer)
	var next time.Time
	for key, base := range map[string]time.Time{
		"OnActiveSec": timer.activeAt, "OnBootSec": m.bootedAt,
		"OnUnitActiveSec": service.activeAt, "OnUnitInactiveSec": service.inactiveAt,
	} {
		span, ok := parseSpan(timer.file.value(key))
		at := base.Add(span)
		if !ok || base.IsZero() || !at.After(timer.fired) {
			continue
		}
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	if next.IsZero() {
		return
	}
	timer.alarm = m.loop.After(next.Sub(m.loop.Now()), func() {
		timer.fired = m.loop.Now()
		switch {
		case !m.load(service):
			timer.state = failed
		case service.file.value("Type") == "oneshot":
			_ = m.start(context.Background(), service) // It only queues a job.
		default:
			m.spawn(m.loop.NewProcess(), func(ctx context.Context) { _ = m.start(ctx, service) })
		}
	})
}

// parseSpan reads a time span such as 30, 90s or "1h 5min".
func parseSpan(text string) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	if last := text[len(text)-1]; last >= '0' && last <= '9' {
		text += "s"
	}
	text = strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, " ", ""), "min", "m"), "sec", "s")
	span, err := time.ParseDuration(text)
	return span, err == nil
}
