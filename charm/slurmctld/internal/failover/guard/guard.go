package guard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Interval is the time between two looks.
const Interval = 2 * time.Second

// probePath is a slurm.conf that names only this machine's slurmctld.
const probePath = paths.BootDir + "/own-controller.conf"

// Guard watches one machine's slurmctld.
type Guard struct {
	Machine
	Log *slog.Logger
	// busy is an open folder on the shared storage. It keeps a subordinate that is removed first from
	// unmounting the storage under slurmctld.
	busy afero.File
	// stuck is set while a read of the storage has not returned, so that such reads do not pile up.
	stuck atomic.Bool
}

// Run looks until the context ends.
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

// look is what one look has read.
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
	fileHangs      bool
	heartbeat      state.Heartbeat
	// heartbeatErr does not count against the storage, since a dead controller can keep that one file out of reach.
	heartbeatErr error
}

// Look records that slurmctld has taken control, stops one that must not keep it, restarts a standby
// that is out of date, and reports to the other controllers.
func (g *Guard) Look(ctx context.Context) error {
	place, placeErr := state.PlaceFile.Load(g.Host)
	gate, gateErr := state.GateFile.Load(g.Host)
	known, knownErr := state.GuardFile.Load(g.Host)
	if err := cmp.Or(placeErr, gateErr, knownErr); err != nil || place.Directory == "" {
		return err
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
		known = state.Guard{Start: gate.Starts, Reported: gate.Started}
	}
	l.read(place.Directory)
	hadProblem := known.Problem != ""
	known, problem := l.exchangeReports(ctx, known)
	if known.Held != (state.Control{}) {
		known, err = l.keepControl(ctx, known)
	} else if l.running {
		if l.shared.Err == nil {
			known, err = l.standBy(ctx, known)
		}
		if problem != nil && known.Held == (state.Control{}) {
			err = errors.Join(err, l.stopUnreported(ctx, known, problem))
		}
	}
	err = errors.Join(err, state.GuardFile.Save(g.Host, known))
	if hadProblem != (known.Problem != "") && l.running {
		l.wake(ctx)
	}
	return err
}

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

// holdOpen is the first touch of the storage in each look. It fails only if that hangs.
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

func (l *look) keepControl(ctx context.Context, known state.Guard) (state.Guard, error) {
	signal, next := judge(known, l.observe(ctx))
	if signal != "" {
		if err := l.signal(ctx, signal, l.shared.Err); err != nil {
			return known, err
		}
	}
	// A problem also keeps hooks from restarting the daemon, which would wake it to save its state.
	if next.Paused && next.Problem == "" {
		next.Problem = "slurmctld is paused, since another controller may be taking over"
	}
	return next, nil
}

func (l *look) observe(ctx context.Context) observation {
	seen := observation{
		now: l.Host.Clock.Now(), storage: l.shared.Err, fileHangs: l.fileHangs, control: l.shared.Control, beat: l.heartbeat.Time,
		timeout: l.files.Timeout(), alone: len(l.files.Entries()) == 1,
		allAnswer: func() bool { return l.allAnswer(ctx) },
		ports:     func() []port { return l.probeOthers(ctx) },
	}
	// Without a heartbeat no standby takes over.
	if seen.beat.IsZero() && l.heartbeatErr == nil {
		seen.beat = seen.now
	}
	for _, report := range l.rivals() {
		index := l.files.Index(report.Host)
		// A rival that this machine's slurm.conf does not list has started from newer files, perhaps as the first.
		outranks := index < l.files.Index(l.self)
		seen.rivals = append(seen.rivals, rival{started: report.Started, fresh: l.shared.Fresh(report, seen.now), outranks: outranks})
	}
	return seen
}

func (l *look) rivals() []state.Report { return rivals(l.shared, l.self.Unit, l.Host.Clock.Now()) }

// probeOthers goes by slurm.conf, since it is for when the storage cannot be read.
func (l *look) probeOthers(ctx context.Context) (ports []port) {
	for _, entry := range l.files.Entries() {
		if entry != l.self.Entry() {
			_, address, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
			ports = append(ports, l.probe(ctx, address))
		}
	}
	return ports
}

func (l *look) signal(ctx context.Context, signal string, storage error) error {
	l.Log.WarnContext(ctx, "signalling slurmctld", "signal", signal, "in-control", l.shared.Control.Unit, "storage", storage)
	return l.daemon.Signal(ctx, signal)
}

func (l *look) allAnswer(ctx context.Context) bool {
	up, err := slurm.NewClient(l.Host, slurm.WithTimeout(lookTimeout)).PingAll(ctx)
	return err == nil && !slices.Contains(up, false)
}

// answersInControl asks this machine's slurmctld a question that a standby refuses.
func (l *look) answersInControl(ctx context.Context) bool {
	lines := []string{"AuthInfo=" + l.files.Line("AuthInfo")}
	if strings.Contains(l.self.Address, ":") {
		lines = append(lines, "CommunicationParameters=EnableIPv6")
	}
	conf := confpolicy.Minimal(l.files.Line("ClusterName"), l.self.Entry(), lines...)
	if _, err := l.Host.WriteFile(host.File{Path: probePath, Data: []byte(conf)}); err != nil {
		return false
	}
	_, err := slurm.NewClient(l.Host, slurm.WithConfigFile(probePath), slurm.WithTimeout(lookTimeout)).Reservations(ctx)
	return err == nil
}

// exchangeReports notes who else runs, and tells them of this controller. problem is what is wrong with the storage.
func (l *look) exchangeReports(ctx context.Context, known state.Guard) (_ state.Guard, problem error) {
	now := l.Host.Clock.Now()
	problem = l.shared.Err
	if problem == nil {
		known.Rivals = len(l.rivals()) > 0
		problem = l.store.WriteReport(l.report(ctx, known, now), lookTimeout)
	}
	if problem != nil {
		known.Problem = problem.Error()
		return known, problem
	}
	known.Problem = ""
	known.Reported = now
	return known, nil
}

func (l *look) report(ctx context.Context, known state.Guard, now time.Time) state.Report {
	report := state.Report{
		Host: l.self, Time: now.UTC(), Running: l.alive, Key: l.gate.Key, Started: l.gate.Started, InControl: known.Held != state.Control{},
	}
	if !l.alive {
		report.Key = state.KeyDigest(l.Host)
		if upgrade.Progress(l.Host, packages.Slurmctld).Stopped {
			report.Problem = state.StoppedForUpgrade
		}
	}
	for _, rival := range l.rivals() {
		if !report.InControl && rival.Unit == l.shared.Control.Unit && !l.Reaches(ctx, rival.Address) {
			report.Problem = "it cannot reach " + rival.Unit
		}
	}
	// A slow look would put off the pause of a daemon that is cut off.
	inControl := report.InControl
	ids, err := machine.Within(l.Host, lookTimeout/2, func() (state.JobIDs, error) { return l.store.FollowJobIDs(l.shared, l.self.Unit, inControl) })
	if err != nil {
		report.Problem = "it cannot keep job ids from being reused: " + err.Error()
	}
	report.JobIDs = ids
	return report
}

// wake has the unit make a state. If Juju is down, that is all that is lost.
func (l *look) wake(ctx context.Context) { _ = juju.Wake(ctx, l.Host, l.self.Unit) }
