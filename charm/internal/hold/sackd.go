package hold

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Sackd is the hold of a unit that runs sackd, and comes first in each of its passes. If the unit or its
// relation is being removed, it keeps the machine and sackd for the [MachineWork]. dying is set if the unit is being removed.
func Sackd(ctx context.Context, unit *juju.Unit, sackd systemd.Service, timeout time.Duration) (dying bool, err error) {
	dying = daemon.TearingDown(ctx, unit)
	breaking := unit.BreakingRelation(daemon.Endpoint)
	ownsSocket := !daemon.ClientSocket.ClaimedByAnother(unit)
	if !dying && breaking == nil {
		promiseIfRelated(ctx, unit, ownsSocket)
		return false, nil
	}
	Withdraw(unit)
	switch {
	case controllerSigns(unit) && (!dying || !HasSubordinates(ctx, unit)):
		// slurmctld signs the commands' requests, and its unit holds the machine.
		return dying, nil
	case !ownsSocket || !sackd.Managed():
		if dying {
			err = Machine(ctx, unit)
		}
		return dying, err
	}
	// Stay on Juju 3 too, since only the relation keeps the controller from rotating the key under the sessions.
	if !dying {
		dying, err = Stay(ctx, unit, breaking, func() Awaited { return MachineWork(ctx, unit.Host()) })
	}
	if !dying || err != nil {
		return false, err
	}
	record := Begin(ctx, unit, instanceOf(unit), timeout)
	return true, awaitWithSackd(ctx, unit, sackd, record)
}

func promiseIfRelated(ctx context.Context, unit *juju.Unit, ownsSocket bool) {
	_, err := unit.Relation(ctx, daemon.Endpoint)
	if !ownsSocket || errors.Is(err, juju.ErrRelationNotFound) {
		Withdraw(unit)
		return
	}
	if err := Promise(unit, "sackd"); err != nil {
		unit.Log().WarnContext(ctx, "cannot tell the machine's other units that this one will hold it", "error", err)
	}
}

// awaitWithSackd returns when sackd has stopped with no work left, or the wait has been cut short.
func awaitWithSackd(ctx context.Context, unit *juju.Unit, sackd systemd.Service, record Record) error {
	h := unit.Host()
	start := h.Clock.Now()
	for record.CutShort(h) == "" {
		awaited := MachineWork(ctx, h)
		if awaited.IsNothing() {
			// A session can begin for as long as sackd runs, so check once more after stopping sackd.
			if err := sackd.Stop(ctx); err == nil {
				awaited = MachineWork(ctx, h)
			}
		}
		if awaited.IsNothing() {
			break
		}
		if state, err := sackd.State(ctx); err == nil && state.Stopped() {
			_ = sackd.Restart(ctx)
		}
		record.GuardLock(ctx, unit)
		Show(ctx, unit, record.Progress(awaited, "leave", unit.MachineID()))
		if err := record.Pause(ctx, h.Clock, start); err != nil {
			return err
		}
	}
	End(unit)
	_, _ = h.RemoveFile(File.Path)
	return ctx.Err()
}

// RetireSackd is the pass of a unit that has no controller. Its sackd runs on until the last session has ended.
func RetireSackd(ctx context.Context, unit *juju.Unit, sackd systemd.Service) error {
	unrelated := daemon.Unrelated(unit, daemon.Endpoint, "slurmctld")
	if sackd.Managed() && len(Sessions(unit.Host())) > 0 {
		return daemon.Watch(unrelated)
	}
	err := daemon.Retire(ctx, sackd)
	return errors.Join(err, unrelated)
}
