// Package host is the machine that a charm runs on: its files, its programs and its clock.
//
// Code that reaches the machine only through a [Host] runs unchanged against a simulated one.
package host

import (
	"context"
	"time"

	"github.com/spf13/afero"
)

// Host is one machine.
type Host struct {
	FS     afero.Fs
	Runner Runner
	Clock  Clock
	// Concurrent is set if several goroutines may use the host at once, as to probe many nodes or to give up on a
	// file system that hangs. A simulated host has it unset.
	Concurrent bool
}

// Clock tells the time and waits.
type Clock interface {
	Now() time.Time
	// Sleep waits for d, or returns the context's error if it ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

// Local returns the machine that this process runs on.
// For root, its file system refuses each [ErrForeignLink].
func Local() Host {
	return Host{FS: localDisk(), Runner: processRunner{}, Clock: systemClock{}, Concurrent: true}
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
