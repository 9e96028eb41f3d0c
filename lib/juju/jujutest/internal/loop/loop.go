// Package loop is simulated time, and processes that take turns in it.
//
// Only one process runs at a time, and only until it waits, so a run is deterministic and needs no
// locks.
package loop

import (
	"container/heap"
	"time"
)

// Loop is a clock with the events that wait on it.
type Loop struct {
	// OnPanic gets the stack of a process that panics, which is lost once the panic moves on to
	// whoever resumed the process.
	OnPanic func(stack []byte)

	now       time.Time
	events    eventQueue
	scheduled int
	current   *Process
	idle      []*worker
}

// New returns a loop whose clock shows start.
func New(start time.Time) *Loop { return &Loop{now: start} }

// Now returns the simulated time.
func (l *Loop) Now() time.Time { return l.now }

// Event is a function that waits for its time.
type Event struct {
	at    time.Time
	order int
	fire  func()
}

// Cancel keeps the event from firing. A nil event is allowed.
func (e *Event) Cancel() {
	if e != nil {
		e.fire = nil
	}
}

// After schedules fire. Events of the same time fire in the order in which they were scheduled.
func (l *Loop) After(d time.Duration, fire func()) *Event {
	l.scheduled++
	event := &Event{at: l.now.Add(max(d, 0)), order: l.scheduled, fire: fire}
	heap.Push(&l.events, event)
	return event
}

// FireNext moves the clock to the next event and fires it, unless that lies after limit.
func (l *Loop) FireNext(limit time.Time) bool {
	for len(l.events) > 0 && !l.events[0].at.After(limit) {
		event := l.events[0]
		heap.Pop(&l.events)
		if event.fire != nil {
			l.MoveTo(event.at)
			event.fire()
			return true
		}
	}
	return false
}

// MoveTo moves the clock forward, and never back.
func (l *Loop) MoveTo(t time.Time) {
	if t.After(l.now) {
		l.now = t
	}
}

// Close frees the goroutines of processes that have ended.
func (l *Loop) Close() {
	for _, w := range l.idle {
		w.stop()
	}
	l.idle = nil
}

type eventQueue []*Event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	if c := q[i].at.Compare(q[j].at); c != 0 {
		return c < 0
	}
	return q[i].order < q[j].order
}

func (q *eventQueue) Push(x any) {
	if event, ok := x.(*Event); ok {
		*q = append(*q, event)
	}
}

func (q *eventQueue) Pop() any {
	last := len(*q) - 1
	event := (*q)[last]
	*q = (*q)[:last]
	return event
}
