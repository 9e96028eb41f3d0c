package juju

import (
	"context"
	"time"
)

const (
	// minQuiet is the least time between the passes of a burst.
	minQuiet = 10 * time.Second
	// After a pass, the timer leaves restFactor times its length free for queued hooks, but at most maxRest.
	restFactor = 4
	maxRest    = 10 * time.Minute
	// longBurst is the number of skipped hooks from which a burst is expected to go on.
	longBurst = 8
	// retryInterval is for a failed pass that neither Juju nor a running timer would repeat.
	retryInterval = 30 * time.Second
)

// burst is the state of coalescing.
type burst struct {
	// Enabled is the Coalesce of the latest Result.
	Enabled bool `json:"enabled,omitzero"`
	// PassEnd, in Unix milliseconds, and Quiet describe the latest pass that was part of a burst.
	// Other passes are not recorded, so that an idle unit writes nothing.
	PassEnd int64         `json:"pass-end,omitzero"`
	Quiet   time.Duration `json:"quiet,omitzero"`
	// Owed is set while a skipped hook waits for its pass.
	Owed bool `json:"owed,omitzero"`
	// Skipped counts the skipped hooks, up to longBurst.
	Skipped int `json:"skipped,omitzero"`
}

// partOfBurst reports whether this hook is of a kind that comes in quick succession: one for each related
// unit, or those with which Juju sets a new unit up.
func (u *Unit) partOfBurst() bool {
	setsUp := u.trigger.mayPrecedeStart() || u.trigger.hook == "start" || u.trigger.isRelation("changed")
	return u.memory.SettingUp && setsUp || u.trigger.aboutAnotherUnit(u.Name())
}

// coalesce leaves this hook to a timed pass if it can: it sets the timer, and returns true.
func (u *Unit) coalesce(ctx context.Context) bool {
	b := u.memory.Burst
	if !b.Enabled || u.memory.Dying || !u.partOfBurst() {
		return false
	}
	interval := stretch(minQuiet, b.Quiet)
	window := b.Quiet
	if b.Owed {
		// A timed pass is due. A hook makes the pass only if the timer has failed to fire.
		window += interval
	}
	if since := u.Host().Clock.Now().Sub(time.UnixMilli(b.PassEnd)); since < 0 || since >= window {
		return false
	}
	if running := u.memory.Interval; running > 0 {
		interval = min(interval, running)
	}
	if err := u.setTimer(ctx, interval); err != nil {
		u.log.WarnContext(ctx, "cannot put off this hook", "error", err)
		return false
	}
	u.memory.Burst.Owed = true
	u.memory.Burst.Skipped = min(b.Skipped+1, longBurst)
	return true
}

// schedule arranges the passes that follow a successful one.
func (u *Unit) schedule(ctx context.Context, result Result, took time.Duration) error {
	rest := min(restFactor*took, maxRest)
	if u.announcedWork || result.Stalled || u.trigger.hook == "install" || u.trigger.hook == "upgrade-charm" {
		rest = 0
	}
	owed := u.memory.Burst.Owed
	long := u.memory.Burst.Skipped == longBurst
	switch {
	case !result.Coalesce:
		u.memory.Burst = burst{}
	case owed || u.partOfBurst():
		u.memory.Burst = burst{Enabled: true, PassEnd: u.Host().Clock.Now().UnixMilli(), Quiet: max(minQuiet, rest)}
	default:
		u.memory.Burst.Enabled = true
	}
	if u.memory.Dying {
		// Remove the services now, since Juju 4 may delete the unit without running stop or remove.
		return u.removeServices(ctx)
	}

	var interval time.Duration
	u.memory.Requeue = result.RequeueAfter
	if result.RequeueAfter > 0 {
		roundedUp := (result.RequeueAfter + time.Second - 1).Truncate(time.Second)
		interval = stretch(roundedUp, rest)
	}
	inBurst := stretch(minQuiet, rest)
	if long && result.Coalesce && (interval <= 0 || interval > inBurst) {
		// The burst may go on. One spare pass is cheaper than resetting the timer twice for each.
		interval = inBurst
	}
	if err := u.setTimer(ctx, interval); err != nil {
		return err
	}
	if u.again {
		return Wake(ctx, u.Host(), u.Name())
	}
	return nil
}

// scheduleRetry arranges another try of a failed pass. Juju retries only hooks.
func (u *Unit) scheduleRetry(ctx context.Context) error {
	retriedByJuju := u.trigger.action == "" && u.trigger.hook != tickHook
	if retriedByJuju || u.memory.Dying || u.memory.Interval > 0 && u.memory.Interval <= retryInterval {
		return nil
	}
	return u.setTimer(ctx, retryInterval)
}

// stretch doubles an interval until it covers rest. The coarse steps keep the timer from being
// rewritten whenever the length of a pass varies.
func stretch(interval, rest time.Duration) time.Duration {
	for interval > 0 && interval < rest {
		interval *= 2
	}
	return interval
}
