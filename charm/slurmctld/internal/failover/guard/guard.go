package guard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Interval is the time between two calls of [Guard.Look].
const Interval = 2 * time.Second

// Guard watches one machine's slurmctld.
type Guard struct {
	Machine
	Log *slog.Logger
	// busy is an open folder on the shared storage. While it is open, the charm that mounted the storage cannot
	// unmount it under slurmctld, even if that charm is removed first.
	busy afero.File
	// stuck is set while a read of the storage has not returned, so that such reads do not pile up.
	stuck atomic.Bool
}

// Run calls [Guard.Look] every [Interval] until the context ends.
func (g *Guard) Run(ctx context.Context) error {
	for {
		if err := g.Look(ctx); err != nil {
			g.Log.ErrorContext(ctx, "cannot guard slurmctld", "cause", err)
		}
		if err := g.Host.Clock.Sleep(ctx, Interval); err != nil {
			return err
		}
	}
}

// look holds what one call of [Guard.Look] has read.
type look struct {
	*Guard
	daemon systemd.Service
	// running is set once slurmctld is up. alive is also set while it starts or stops.
	running, alive bool
	self           conffile.Host
	gate           state.Gate
	files          conffile.Files
	store          state.Store
	shared         state.Shared
	// fileHangs is set if the shared folder opens, and a file in it does not answer.
	fileHangs bool
	heartbeat state.Heartbeat
	// heartbeatErr is not a fault of the storage, since NFS can block the heartbeat file after its writer has died.
	heartbeatErr error
}

// Look is one round of the guard's checks. It reports to the other controllers, records that slurmctld has taken
// control, pauses or kills a slurmctld that must not keep control, and restarts a standby that is out of date.
func (g *Guard) Look(ctx context.Context) error {
	place, placeErr := state.PlaceFile.Load(g.Host)
	gate, gateErr := state.GateFile.Load(g.Host)
	known, knownErr := state.GuardFile.Load(g.Host)
	if err := cmp.Or(placeErr, gateErr, knownErr); err != nil {
		return err
	}
	if place.Directory == "" {
		return nil
	}
	l := look{Guard: g, daemon: state.Slurmctld(g.Host), self: place.Self, gate: gate}
	l.daemon.Background = true
	daemon, err := l.daemon.State(ctx)
	if err != nil {
		return err
	}
	l.running = daemon.Running()
	l.alive = l.running || daemon.PID != "0"
	if !l.running || known.Start != gate.Starts {
		// The record is about a run that is stopping or has ended. state.AfterStop still needs to know if that run gave out job ids.
		hadControl := known.Start == gate.Starts && known.HasBeenInControl()
		known = state.Guard{Start: gate.Starts, Reported: gate.Started, HadControl: hadControl}
	}
	l.read(place.Directory)
	hadProblem := known.Problem != ""
	known, problem := l.exchangeReports(ctx, known)
	switch {
	case known.InControl():
		known, err = l.keepControl(ctx, known)
	case l.running:
		known, err = l.watchStandby(ctx, known, problem)
	}
	saveErr := state.GuardFile.Save(g.Host, known)
	hasProblem := known.Problem != ""
	if l.running && hasProblem != hadProblem {
		l.wake(ctx)
	}
	return errors.Join(err, saveErr)
}

// read reads this machine's slurm.conf, and then the shared records and the heartbeat.
func (l *look) read(directory string) {
	l.files = state.ReadFiles(l.Host, conffile.Dir)
	l.store = state.Open(l.Host, state.Location{Directory: directory})
	opened, err := l.holdOpen(directory)
	if err != nil {
		l.shared.Err = err
		return
	}
	l.shared = l.store.ReadShared(lookTimeout)
	l.fileHangs = opened && errors.Is(l.shared.Err, machine.ErrHung)
	if l.shared.Err == nil {
		l.store.Control = l.shared.Control
		l.heartbeat, l.heartbeatErr = l.store.ReadHeartbeat(lookTimeout / 2)
	}
}

// holdOpen opens the shared folder afresh and keeps it in busy. It is each look's first use of the storage, and
// returns an error only if the storage hangs.
func (g *Guard) holdOpen(directory string) (opened bool, err error) {
	if !g.stuck.CompareAndSwap(false, true) {
		return false, state.Hangs(directory)
	}
	opened, err = machine.Within(g.Host, lookTimeout, func() (bool, error) {
		defer g.stuck.Store(false)
		folder, openErr := g.Host.FS.Open(directory)
		if g.busy != nil {
			_ = g.busy.Close()
		}
		g.busy = folder
		return openErr == nil, nil
	})
	if err != nil {
		return false, state.Hangs(directory)
	}
	return opened, nil
}

func (l *look) rivals() []state.Report { return rivals(l.shared, l.self.Unit, l.Host.Clock.Now()) }

func (l *look) signal(ctx context.Context, signal string, storage error) error {
	l.Log.WarnContext(ctx, "signalling slurmctld", "signal", signal, "in-control", l.shared.Control.Unit, "storage", storage)
	return l.daemon.Signal(ctx, signal)
}

// wake asks Juju to run a hook on this unit, so that the charm sees the change. The guard does not depend on that
// hook, so a failure is ignored.
func (l *look) wake(ctx context.Context) { _ = juju.Wake(ctx, l.Host, l.self.Unit) }
