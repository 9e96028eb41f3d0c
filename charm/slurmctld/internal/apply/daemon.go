package apply

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	startPatience        = time.Minute
	startPoll            = 300 * time.Millisecond
	unauthenticatedLooks = 3
	maxLogRead           = 1 << 20
)

// If a pass is killed with files on trial and slurmctld then refuses them, systemd puts the old ones
// back itself, and deletes the site's new files. 1 is the status of Slurm's fatal errors.
const restoreFallback = `ExecStopPost=-+/bin/sh -c '[ "$$EXIT_STATUS" != 1 ] || [ ! -e ` + conffile.FallbackDir + `/slurm.conf ] || { cd ` + conffile.Dir +
	` && cat ` + state.SiteList + ` 2>/dev/null | xargs rm -f ` + state.SiteList + `; find ` + conffile.FallbackDir + ` -type f -exec mv -t . {} +; }'`

// daemonSpec has the gate for as long as the state is shared.
func (a *applier) daemonSpec() systemd.Spec {
	lines := []string{restoreFallback}
	// A standby restarts for every new file, and saves nothing.
	if a.store.Directory == "" || a.store.Control.Unit == a.unit.Name() {
		lines = append(lines, a.releaseReserves())
	}
	if a.store.Directory != "" {
		lines = append(lines, pass.NoteShutdown, "ExecStartPre=+"+pass.Program+" gate")
	}
	return systemd.Spec{Settings: append(lines, a.jobIDSettings()...)}
}

// releaseReserves runs before systemd signals slurmctld, whoever has asked for the stop. Storage that hangs holds it up only briefly.
func (a *applier) releaseReserves() string {
	return "ExecStop=-/usr/bin/timeout --signal=KILL 3 rm -f " + systemd.Command(a.store.ReservePath(pass.RunReserve), a.store.ReservePath(pass.StopReserve))
}

// staysUnauthenticated reports whether commands on this machine go on failing to authenticate. They also do
// for a moment while slurmctld starts.
func (a *applier) staysUnauthenticated(ctx context.Context) bool {
	for range unauthenticatedLooks {
		if _, err := a.slurm.Config(ctx); !errors.Is(err, slurm.ErrNotAuthenticated) {
			return false
		}
		if a.host.Clock.Sleep(ctx, time.Second) != nil {
			return false
		}
	}
	return true
}

// errRefused means that slurmctld did not take the files.
var errRefused = errors.New("slurmctld exited")

// start starts the daemon afresh, and waits for it to answer: systemctl succeeds either way.
func (a *applier) start(ctx context.Context) error {
	daemon := a.daemon
	before, err := daemon.State(ctx)
	if err != nil {
		return err
	}
	started, err := a.ensureDaemon(ctx, daemon)
	if err == nil && started.PID == before.PID && !before.Stopped() {
		err = daemon.Restart(ctx)
	}
	if errors.Is(err, systemd.ErrMasked) {
		return err
	}
	for deadline := a.host.Clock.Now().Add(startPatience); ; {
		now, err := daemon.State(ctx)
		if err != nil {
			return err
		}
		if !now.Running() {
			return a.whyNotStarted()
		}
		if err = a.ping(ctx); err == nil || a.host.Clock.Now().After(deadline) {
			return err
		}
		if err := a.host.Clock.Sleep(ctx, startPoll); err != nil {
			return err
		}
	}
}

// whyNotStarted keeps the gate's refusal from being taken for a fault in the files.
func (a *applier) whyNotStarted() error {
	if gate, _ := state.GateFile.Load(a.host); a.store.Directory != "" && gate.Refusal != "" {
		return juju.Waiting("slurmctld may not start yet: %s", gate.Refusal)
	}
	return errRefused
}

// ping asks after the first controller, which is this one. A backup's answer is not enough.
func (a *applier) ping(ctx context.Context) error {
	up, err := a.slurm.PingAll(ctx)
	if err == nil && !up[0] {
		return slurm.ErrUnreachable
	}
	return err
}

// watchLog notes where slurmctld's log ends. The function returned finds the cause of a failure in what was added.
func (a *applier) watchLog(ctx context.Context, path string) func(unexplained error) string {
	var offset int64
	if info, err := a.host.FS.Stat(path); err == nil {
		offset = info.Size()
	}
	return func(unexplained error) string {
		if file, err := a.host.FS.Open(path); err == nil {
			defer func() { _ = file.Close() }()
			added, _ := io.ReadAll(io.LimitReader(io.NewSectionReader(file, offset, math.MaxInt64-offset), maxLogRead))
			if complaint := settings.FindComplaint(string(added)); complaint != "" {
				return complaint.Error()
			}
		}
		if complaint := settings.FindComplaint(a.daemon.Complaint(ctx)); complaint != "" {
			return complaint.Error()
		}
		return unexplained.Error()
	}
}
