package loop

import (
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"time"
)

// ErrKilled is what a killed process gets from everything that it tries.
var ErrKilled = fmt.Errorf("the process was killed: %w", context.Canceled)

// Process is a function that can wait in simulated time.
type Process struct {
	// Deadline, if not zero, cuts every wait short with [context.DeadlineExceeded].
	Deadline time.Time

	loop   *Loop
	worker *worker
	cancel context.CancelFunc
	alarm  *Event
	parked bool
	killed bool
	done   bool
}

// worker is a coroutine that serves one process after another, which keeps its grown stack.
type worker struct {
	job   func()
	yield func(struct{}) bool
	next  func() (struct{}, bool)
	stop  func()
}

// NewProcess returns a process that has yet to start.
func (l *Loop) NewProcess() *Process { return &Process{loop: l} }

// Current returns the process that is running, or nil.
func (l *Loop) Current() *Process { return l.current }

// Start runs body until it first waits or ends.
func (p *Process) Start(body func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.worker = p.loop.takeWorker()
	p.worker.job = func() {
		defer cancel()
		body(ctx)
		p.done = true
	}
	p.resume()
}

// Killed reports whether [Process.Kill] was called.
func (p *Process) Killed() bool { return p.killed }

// Done reports whether the body has returned.
func (p *Process) Done() bool { return p.done }

// Kill cancels the process's context and fails its waits. If it is waiting, it unwinds now.
func (p *Process) Kill() {
	if p.killed || p.done {
		return
	}
	p.killed = true
	p.cancel()
	if p.parked {
		p.resume()
	}
}

// Sleep lets the rest of the loop run for d. Only the process itself may call it.
func (p *Process) Sleep(d time.Duration) error {
	if p.Deadline.IsZero() || !p.loop.now.Add(d).After(p.Deadline) {
		p.alarm = p.loop.After(d, p.resume)
		return p.park()
	}
	return p.Await(func() bool { return false })
}

// Await waits until ready reports true, which it asks after each [Process.Wake].
func (p *Process) Await(ready func() bool) error {
	for !ready() {
		if !p.Deadline.IsZero() {
			if !p.loop.now.Before(p.Deadline) {
				return context.DeadlineExceeded
			}
			p.alarm = p.loop.After(p.Deadline.Sub(p.loop.now), p.resume)
		}
		if err := p.park(); err != nil {
			return err
		}
	}
	return nil
}

// Wake makes a process that is in [Process.Await] look again.
func (p *Process) Wake() {
	if p.parked {
		p.alarm.Cancel()
		p.alarm = p.loop.After(0, p.resume)
	}
}

func (p *Process) park() error {
	if !p.killed {
		p.parked = true
		p.worker.yield(struct{}{})
	}
	p.alarm.Cancel()
	if p.killed {
		return ErrKilled
	}
	return nil
}

func (p *Process) resume() {
	outer := p.loop.current
	p.loop.current = p
	p.parked = false
	defer func() { p.loop.current = outer }()
	p.worker.next()
	if p.done {
		p.loop.idle = append(p.loop.idle, p.worker)
	}
}

func (l *Loop) takeWorker() *worker {
	if last := len(l.idle) - 1; last >= 0 {
		w := l.idle[last]
		l.idle = l.idle[:last]
		return w
	}
	w := &worker{}
	w.next, w.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil {
				if l.OnPanic != nil {
					l.OnPanic(debug.Stack())
				}
				panic(cause)
			}
		}()
		w.yield = yield
		for w.job(); yield(struct{}{}); {
			w.job()
		}
	})
	return w
}
