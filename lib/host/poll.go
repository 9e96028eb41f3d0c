package host

import (
	"context"
	"math"
	"time"
)

// Forever is the [Poll.Timeout] of a wait that only its context can end.
const Forever time.Duration = math.MaxInt64

// Poll says how often to check a condition, and for how long.
type Poll struct {
	// Interval is the pause between two checks.
	Interval time.Duration
	// Backoff, if set, replaces Interval. It returns the next pause from the time waited so far.
	Backoff func(waited time.Duration) time.Duration
	// Timeout limits the wait. The last check is made when it runs out, so zero allows one check.
	Timeout time.Duration
	// Attempts, if set, replaces Timeout with a number of checks.
	Attempts int
}

// Until calls check, at once and then after each pause, until it returns true or an error. It
// returns false with no error if the time or the attempts run out, so that the caller can say what it was waiting for.
func (p Poll) Until(ctx context.Context, clock Clock, check func() (bool, error)) (met bool, err error) {
	start := clock.Now()
	for attempt := 1; ; attempt++ {
		met, err := check()
		if err != nil {
			return false, err
		}
		if met {
			return true, nil
		}
		pause, again := p.next(attempt, clock.Now().Sub(start))
		if !again {
			return false, nil
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}

// next returns the pause after a failed check, and whether another check is allowed.
func (p Poll) next(attempt int, waited time.Duration) (pause time.Duration, again bool) {
	pause = p.Interval
	if p.Backoff != nil {
		pause = p.Backoff(waited)
	}
	if p.Attempts > 0 {
		return pause, attempt < p.Attempts
	}
	left := p.Timeout - max(waited, 0)
	return min(pause, left), left > 0
}
