package slurmdbd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// abandonPath ends the wait for the database. It is not the file that releases jobs, which names no database.
const abandonPath = stored.BootDir + "/abandon-database"

// leave is the pass of a unit that is being removed.
func (a accountant) leave(ctx context.Context) (juju.Result, error) {
	h := a.unit.Host()
	ownsDaemon := !daemon.Accounting.ClaimedByAnother(a.unit)
	var unsaved error
	if ownsDaemon {
		if err := a.awaitDatabase(ctx); err != nil {
			return juju.Result{}, err
		}
		unsaved = a.recordLeaving(ctx)
	}
	if err := hold.Machine(ctx, a.unit); err != nil {
		return juju.Result{}, err
	}
	findings := errors.Join(unsaved, daemon.Accounting.Retire(ctx, a.unit, a.daemon), a.removeSettings(), daemon.RemoveSecrets(h, packages.Slurmdbd))
	if ownsDaemon {
		// A later deployment on this machine must not take the file for its own past.
		_, err := h.RemoveFile(trialsFile.Path)
		findings = errors.Join(findings, err)
	}
	result, err := daemon.Result(ctx, a.unit, findings)
	result.Status = daemon.NeverBlocked(result.Status)
	return result, err
}

// awaitDatabase keeps the machine until a restore or a conversion has ended. Only the end of ctx makes it fail.
func (a accountant) awaitDatabase(ctx context.Context) error {
	h := a.unit.Host()
	// Only a file that is made during this wait counts.
	_, _ = h.RemoveFile(abandonPath)
	start := h.Clock.Now()
	for !a.shared.state.Abandoned {
		busy, err := a.isConverting(ctx)
		switch {
		case a.pendingRestore().Exists():
			a.showWait(ctx, restoring, nil)
			err = a.loadWhileLeaving(ctx)
			if err == nil {
				continue
			}
			a.showWait(ctx, restoring, err)
		case busy || err != nil:
			a.showWait(ctx, converting, err)
		default:
			return ctx.Err()
		}
		if err := (hold.Record{}).Pause(ctx, h.Clock, start); err != nil {
			return err
		}
		a.shared.state.Abandoned = machine.Exists(h, abandonPath)
	}
	return ctx.Err()
}

func (a accountant) loadWhileLeaving(ctx context.Context) error {
	db, err := a.openDatabase(ctx)
	if err != nil {
		return err
	}
	return a.loadPending(ctx, db)
}

// showWait puts the cause last, so that the command is within the part that juju status shows.
func (a accountant) showWait(ctx context.Context, w work, cause error) {
	text := fmt.Sprintf("waiting for the %s; to leave it half done: `juju exec --machine %s -- sudo touch %s`", w, a.unit.MachineID(), abandonPath)
	if cause != nil {
		text += "; " + cause.Error()
	}
	hold.Show(ctx, a.unit, text)
}

// recordLeaving tells the units that stay whether the tables are whole.
func (a accountant) recordLeaving(ctx context.Context) error {
	s := a.shared
	h := a.unit.Host()
	switch {
	case a.pendingRestore().Exists():
		return s.set(ctx, s.begun(restoring, a.unit.Name()))
	case s.Worker != a.unit.Name():
		return s.save(ctx)
	case a.daemon.Managed() && machine.Listens(h, port):
		next := s.finished()
		next.SlurmVersion, _ = packages.Slurmdbd.Version(ctx, h)
		return s.set(ctx, next)
	case s.Work == restoring, s.Work == upgrading && !upgrade.Progress(h, packages.Slurmdbd).Ran:
		return s.set(ctx, s.finished())
	}
	return s.save(ctx)
}

// mayHold reports whether the unit would wait if it were removed now: for the database, or for the jobs and
// sessions of another unit on its machine.
func (a accountant) mayHold() bool {
	isSetUp := func(name string) bool { return systemd.Service{Host: a.unit.Host(), Name: name}.Managed() }
	return a.shared.Worker == a.unit.Name() || a.pendingRestore().Exists() || slices.ContainsFunc([]string{"slurmd", "sackd"}, isSetUp)
}
