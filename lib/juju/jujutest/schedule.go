package jujutest

import (
	"context"
	"slices"
	"time"
)

const (
	// settleTimeout is how long Settle waits for a hook that sleeps.
	settleTimeout = time.Minute
	// maxHooksPerUnit limits the hooks that run in a row. Beyond it, the hooks are taken to cause each other without end.
	maxHooksPerUnit = 5000
)

// Clock is a model's simulated time. It is the host.Clock of all its machines, and other
// simulators can share it.
type Clock struct{ model *Model }

// Clock returns the model's clock.
func (m *Model) Clock() Clock { return Clock{m} }

// Now returns the simulated time.
func (c Clock) Now() time.Time { return c.model.loop.Now() }

// Sleep lets the rest of the model run for d. A hook that sleeps keeps its machine's lock.
// Called by the test itself, it is [Model.Advance].
func (c Clock) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if process := c.model.loop.Current(); process != nil {
		return process.Sleep(d)
	}
	c.model.Advance(d)
	return nil
}

// AfterFunc calls f when d has passed, unless cancel is called first. f must not sleep; work that
// may belongs in [Machine.Go].
func (c Clock) AfterFunc(d time.Duration, f func()) (cancel func()) {
	return c.model.loop.After(d, f).Cancel
}

// Step does one thing that is due now, such as running one hook until it ends or sleeps, and reports
// whether there was one. It does not move the clock.
func (m *Model) Step() bool {
	if m.loop.Current() != nil {
		m.t.Fatalf("cannot step or settle the model from inside a hook: use Advance")
	}
	if m.loop.FireNext(m.loop.Now()) {
		return true
	}
	for len(m.ready) > 0 {
		i := m.pick(len(m.ready))
		unit := m.ready[i]
		m.ready = slices.Delete(m.ready, i, i+1)
		unit.ready = false
		if unit.act() {
			return true
		}
	}
	return false
}

// Settle runs hooks until no unit has one to run. The clock moves only while a hook is under way,
// and Settle stops waiting for one that has slept for a minute. It does not wait for timers or for
// the retry of a failed hook. Hooks that cause each other without end fail the test.
func (m *Model) Settle() {
	m.t.Helper()
	m.settleUntil(func() bool { return false })
}

func (m *Model) settleUntil(done func() bool) {
	first := len(m.history)
	for !done() {
		progressed := m.Step()
		if !progressed {
			progressed = m.awaitHook()
		}
		if !progressed {
			return
		}
		m.checkHookLoop(first)
	}
}

func (m *Model) awaitHook() bool {
	if len(m.running) == 0 {
		return false
	}
	youngest := m.running[len(m.running)-1]
	return m.loop.FireNext(youngest.started.Add(m.options.HookCost + settleTimeout))
}

// Advance moves the clock by d, running every hook and timer on the way.
// Called from a [Model.BeforeOperation] callback, it stalls that hook for d while the rest runs.
func (m *Model) Advance(d time.Duration) {
	if process := m.loop.Current(); process != nil {
		_ = process.Sleep(d) // If the hook is killed meanwhile, its operation reports that.
		return
	}
	m.t.Helper()
	m.AdvanceUntil(d, func() bool { return false })
}

// AdvanceUntil is [Model.Advance] for at most limit. It stops as soon as done reports true, and
// returns whether it did.
func (m *Model) AdvanceUntil(limit time.Duration, done func() bool) bool {
	end := m.loop.Now().Add(limit)
	for first := len(m.history); !done(); {
		if m.Step() {
			m.checkHookLoop(first)
			continue
		}
		first = len(m.history)
		if !m.loop.FireNext(end) {
			m.loop.MoveTo(end)
			return done()
		}
	}
	return true
}

func (m *Model) checkHookLoop(first int) {
	if count := len(m.history) - first; count > maxHooksPerUnit*max(len(m.units), 1) {
		m.t.Fatalf("the model does not settle after %d hooks; the last were %v", count, m.history[len(m.history)-4:])
	}
}
