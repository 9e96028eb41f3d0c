package slurmdbd

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// abandonPath is the file with which an operator ends the wait for the database. It differs from the file that
// ends the wait for jobs, so that releasing jobs never abandons a database by accident.
const abandonPath = paths.BootDir + "/abandon-database"

// leave is the pass of a unit that is being removed.
func (p pass) leave(ctx context.Context) (juju.Result, error) {
	h := p.unit.Host()
	ownsDaemon := !daemon.Accounting.ClaimedByAnother(p.unit)
	var unsaved error
	if ownsDaemon {
		if err := p.awaitDatabase(ctx); err != nil {
			return juju.Result{}, err
		}
		unsaved = p.recordLeaving(ctx)
		if err := p.awaitDrop(ctx); err != nil {
			return juju.Result{}, err
		}
	}
	if err := hold.Machine(ctx, p.unit); err != nil {
		return juju.Result{}, err
	}
	releaseErr := daemon.Accounting.Release(ctx, p.unit, p.daemon)
	settingsErr := p.removeSettings()
	secretsErr := daemon.RemoveSecrets(h, packages.Slurmdbd)
	p.statuses.AddError(unsaved, releaseErr, settingsErr, secretsErr)
	p.statuses.Add(daemon.Leaving())
	if ownsDaemon {
		// A later deployment on this machine must not take the files for its own.
		filesErr := machine.RemoveFiles(h, credentialsFile.Path, lostFile.Path, trialsFile.Path)
		serverErr := p.localServer().Retire(ctx)
		p.statuses.AddError(filesErr, serverErr)
	}
	result, err := daemon.Conclude(ctx, p.unit, p.statuses)
	result.Status = daemon.NeverBlocked(result.Status)
	return result, err
}

// awaitDatabase keeps the machine until a restore or a conversion has ended. Only the end of ctx makes it fail.
func (p pass) awaitDatabase(ctx context.Context) error {
	h := p.unit.Host()
	// Only a file that is made during this wait counts.
	_, _ = h.RemoveFile(abandonPath)
	start := h.Clock.Now()
	for !p.shared.state.Abandoned {
		busy, err := p.isConverting(ctx)
		switch {
		case p.pendingRestore().Exists():
			p.showWait(ctx, restoring, nil)
			err = p.loadWhileLeaving(ctx)
			if err == nil {
				continue
			}
			p.showWait(ctx, restoring, err)
		case busy || err != nil:
			p.showWait(ctx, converting, err)
		default:
			return ctx.Err()
		}
		if err := (hold.Record{}).Pause(ctx, h.Clock, start); err != nil {
			return err
		}
		p.shared.state.Abandoned = machine.Exists(h, abandonPath)
	}
	return ctx.Err()
}

func (p pass) loadWhileLeaving(ctx context.Context) error {
	db, err := p.openDatabase(ctx)
	if err != nil {
		return err
	}
	return p.loadPending(ctx, db)
}

// showWait sets the status of the wait. It puts the cause last, so that the command is within the part that juju status shows.
func (p pass) showWait(ctx context.Context, w work, cause error) {
	text := fmt.Sprintf("waiting for the %s; to leave it half done: `juju exec --machine %s -- sudo touch %s`", w, p.unit.MachineID(), abandonPath)
	if cause != nil {
		text += "; " + cause.Error()
	}
	hold.Show(ctx, p.unit, text)
}

// recordLeaving tells the units that stay whether the tables are whole.
func (p pass) recordLeaving(ctx context.Context) error {
	s := p.shared
	h := p.unit.Host()
	switch {
	case p.pendingRestore().Exists():
		return s.set(ctx, s.begun(restoring, p.unit.Name()))
	case s.Worker != p.unit.Name():
		return s.save(ctx)
	case p.daemon.Managed() && machine.Listens(h, port):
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
func (p pass) mayHold() bool {
	isSetUp := func(name string) bool { return systemd.Service{Host: p.unit.Host(), Name: name}.Managed() }
	if names, err := p.onlyCopies(); err != nil || len(names) > 0 {
		return true
	}
	return p.shared.Worker == p.unit.Name() || p.pendingRestore().Exists() || slices.ContainsFunc([]string{"slurmd", "sackd"}, isSetUp)
}
