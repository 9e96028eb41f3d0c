// Package hold has what all of the charms share as they wait, inside a hook, for jobs that would not
// survive their machine.
package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// ReleasePath is the file that ends a wait. No action can reach a unit that is in a hook.
const ReleasePath = stored.BootDir + "/release"

// Record is a removal under way. It is on disk because Juju commits nothing of a hook that a reboot ends.
type Record struct {
	// Instance tells this unit from an earlier one on the machine.
	Instance string `json:"instance"`
	// Deadline is zero if there is none.
	Deadline time.Time `json:"deadline,omitzero"`
	// Detached is set once a process outside Juju has taken the hold over.
	Detached bool `json:"detached,omitempty"`
}

// File keeps the [Record]. Version 2 lets the deadline be missing, which the first release would take for a
// deadline that has passed. One release wrote such records under version 1.
var File = stored.File[Record]{Path: stored.Dir + "/hold.json", Version: 2}

// Begin returns the record of the unit's removal, which it makes if this is the first hook of it.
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
	_, stale := h.RemoveFile(ReleasePath)
	if err := errors.Join(stale, file.Save(h, record)); err != nil {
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

// Pause sleeps until the next look of a wait that began at start. The pauses grow, since a whole
// partition may be waiting for days.
func (r Record) Pause(ctx context.Context, clock host.Clock, start time.Time) error {
	pause := min(max(2*time.Second, clock.Now().Sub(start)/60), 15*time.Second)
	if !r.Deadline.IsZero() {
		pause = min(pause, r.Deadline.Sub(clock.Now()))
	}
	return clock.Sleep(ctx, pause)
}
