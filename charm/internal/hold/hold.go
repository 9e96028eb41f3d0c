// Package hold keeps Juju from destroying a machine that still has work. A hold is a removed unit's wait,
// inside a hook, for the jobs and sessions that would end with the machine. Every charm has one, and all of
// them decide by [Evidence.Work].
package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// ReleasePath is the file that ends a wait. No action can reach a unit that is in a hook.
const ReleasePath = paths.BootDir + "/release"

// Record is a removal under way. It is on disk because Juju commits nothing of a hook that a reboot cuts off.
type Record struct {
	// Instance tells this unit from an earlier one on the machine.
	Instance string `json:"instance"`
	// Deadline is zero if there is none.
	Deadline time.Time `json:"deadline,omitzero"`
	// Detached is set once a process outside Juju has taken the hold over.
	Detached bool `json:"detached,omitempty"`
}

// File keeps the [Record]. Both versions have one shape, so version 1 needs no migration. Version 2 keeps out a
// release that would take a missing deadline for one that has passed.
var File = stored.File[Record]{Path: paths.RecordDir + "/hold.json", Version: 2}

// Begin returns the record of the unit's removal, and creates the record in the removal's first hook.
func Begin(ctx context.Context, unit *juju.Unit, instance string, timeout time.Duration) Record {
	return begin(ctx, unit, File, instance, timeout)
}

func begin(ctx context.Context, unit *juju.Unit, file stored.File[Record], instance string, timeout time.Duration) Record {
	h := unit.Host()
	record, _ := file.Load(h)
	if record.Instance == instance {
		return record
	}
	record = Record{Instance: instance}
	if timeout != NoTimeout {
		record.Deadline = h.Clock.Now().Add(timeout).UTC()
	}
	// A release file from before this removal was not meant for these jobs.
	_, removeErr := h.RemoveFile(ReleasePath)
	saveErr := file.Save(h, record)
	if err := errors.Join(removeErr, saveErr); err != nil {
		unit.Log().WarnContext(ctx, "cannot record the start of the hold", "error", err)
	}
	return record
}

// CutShort says why the wait must end now although jobs remain, or returns "".
func (r Record) CutShort(h host.Host) string {
	switch {
	case machine.Exists(h, ReleasePath):
		return "released by an operator"
	case !r.Deadline.IsZero() && !h.Clock.Now().Before(r.Deadline):
		return "drain-timeout ran out"
	}
	return ""
}

// Pause sleeps until the next check of a wait that began at start. The pauses grow, since a whole
// partition may be waiting for days.
func (r Record) Pause(ctx context.Context, clock host.Clock, start time.Time) error {
	pause := min(max(2*time.Second, clock.Now().Sub(start)/60), 15*time.Second)
	if !r.Deadline.IsZero() {
		pause = min(pause, r.Deadline.Sub(clock.Now()))
	}
	return clock.Sleep(ctx, pause)
}

// Show puts a wait's progress in the unit's status. The kind is maintenance, since Juju 4 would not wait for a blocked unit.
func Show(ctx context.Context, unit *juju.Unit, progress string) {
	_ = unit.SetStatus(ctx, juju.Maintenance("%s", progress))
}
