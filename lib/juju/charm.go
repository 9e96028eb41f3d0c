package juju

import (
	"context"
	"time"
)

// Charm is the behaviour of a charm. One that has actions also implements [ActionProvider].
type Charm interface {
	// Reconcile makes the machine and the unit's published data match what the model asks for. It
	// must be idempotent, and safe to kill at any point.
	//
	// An error drops the buffered writes and fails the hook, which Juju then retries. A [Status]
	// returned as the error stops the pass early and fails nothing: it replaces Result.Status, and the
	// rest of the Result and the buffered writes take effect. A zero RequeueAfter then leaves the timer as it is.
	//
	// A pass that succeeds returns its status in the Result, and a nil error.
	Reconcile(ctx context.Context, unit *Unit) (Result, error)
}

// ReconcileFunc is a function that serves as a [Charm].
type ReconcileFunc func(ctx context.Context, unit *Unit) (Result, error)

// Reconcile calls f.
func (f ReconcileFunc) Reconcile(ctx context.Context, unit *Unit) (Result, error) {
	return f(ctx, unit)
}

// Result is the outcome of a pass.
type Result struct {
	// Status is the unit's status. The zero value leaves it as it is.
	Status Status
	// AppStatus is the application's status. It is ignored if zero, and on all units but the leader.
	AppStatus Status

	// RequeueAfter asks for passes at this interval, rounded up to seconds, until a pass returns
	// another. Zero stops them. They continue after a reboot and end once the unit is known to be
	// dying. A timed pass outranks queued hooks, so the interval is stretched to at least four
	// times the length of a slow pass.
	RequeueAfter time.Duration

	// Stalled says that the pass was slow only because it waited for a timeout, so RequeueAfter is not stretched.
	Stalled bool
	// Coalesce lets a burst of hooks share passes. While the latest Result has it set, a
	// relation-joined, -changed or -departed hook about another unit skips Reconcile if it comes
	// soon after a pass, and only makes sure that a timed pass is due. Soon is 10 seconds, or four
	// times the length of that pass if that is more. The same goes for the hooks with which Juju sets
	// a new unit up: after install, until a pass has been made for start or later.
	Coalesce bool
}
