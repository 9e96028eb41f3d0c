package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// If a pass is killed with files on trial and slurmctld then refuses them, systemd puts the old files
// back itself, and deletes the site's new files. 1 is the status of Slurm's fatal errors.
const restoreFallback = `ExecStopPost=-+/bin/sh -c '[ "$$EXIT_STATUS" != 1 ] || [ ! -e ` + conffile.FallbackDir + `/slurm.conf ] || { cd ` + conffile.Dir +
	` && cat ` + state.SiteList + ` 2>/dev/null | xargs rm -f ` + state.SiteList + `; find ` + conffile.FallbackDir + ` -type f -exec mv -t . {} +; }'`

// noteShutdown writes [ShutdownPath]. systemd runs ExecStop without MAINPID if the daemon has ended by
// itself, as it does for scontrol takeover.
const noteShutdown = `ExecStop=-+/bin/sh -c '[ -n "$$MAINPID" ] || [ "$$EXIT_STATUS" != 0 ] || date +%%s >` + ShutdownPath + `'`

// daemonSpec returns the settings of slurmctld's service.
func daemonSpec(env *step.Env) systemd.Spec {
	isShared := env.Store.Directory != ""
	lines := []string{restoreFallback}
	// Only the controller in control deletes the reserves at a stop. A standby saves nothing, and restarts often.
	if !isShared || env.Store.Control.Unit == env.Unit.Name() {
		lines = append(lines, releaseReserves(env.Store))
	}
	if isShared {
		lines = append(lines, noteShutdown, "ExecStartPre=+"+Program+" gate")
	}
	// The job ids come after the gate, which may replace slurm.conf.
	lines = append(lines, "ExecStartPre=+"+Program+" starting", "ExecStopPost=-+"+Program+" stopped")
	// The stamp changes the settings at a refresh of the charm, so that the program is replaced too.
	lines = append(lines, daemon.ProgramStamp(env.Unit))
	return systemd.Spec{Settings: lines}
}

// releaseReserves runs before systemd signals slurmctld, whoever has asked for the stop. Storage that hangs delays it only briefly.
func releaseReserves(store state.Store) string {
	return "ExecStop=-/usr/bin/timeout --signal=KILL 3 rm -f " + systemd.Command(store.ReservePath(state.RunReserve), store.ReservePath(state.StopReserve))
}

// Ensure sets slurmctld's service up and has it run. It installs the program first, since the service runs that.
func Ensure(ctx context.Context, env *step.Env, slurmctld systemd.Service) (systemd.State, error) {
	spec := daemonSpec(env)
	if !slurmctld.Has(spec) || !machine.Exists(env.Host, Program) {
		if err := WriteProgram(env); err != nil {
			return systemd.State{}, err
		}
	}
	return slurmctld.Ensure(ctx, spec)
}

// ErrExited means that slurmctld did not take its files.
var ErrExited = errors.New("slurmctld exited")

var startPoll = host.Poll{Interval: 300 * time.Millisecond, Timeout: time.Minute}

// Restart starts slurmctld afresh. It waits for an answer, since systemctl succeeds even if the daemon then exits.
func Restart(ctx context.Context, env *step.Env) error {
	before, err := env.Daemon.State(ctx)
	if err != nil {
		return err
	}
	started, err := Ensure(ctx, env, env.Daemon)
	if err == nil && started.PID == before.PID && !before.Stopped() {
		err = env.Daemon.Restart(ctx)
	}
	if errors.Is(err, systemd.ErrMasked) {
		return err
	}
	var pingErr error
	_, err = startPoll.Until(ctx, env.Host.Clock, func() (bool, error) {
		now, err := env.Daemon.State(ctx)
		if err != nil {
			return false, err
		}
		if !now.Running() {
			return false, whyNotStarted(env)
		}
		pingErr = pingFirst(ctx, env.Slurm)
		return pingErr == nil, nil
	})
	return cmp.Or(err, pingErr)
}

// whyNotStarted keeps the gate's refusal from being taken for a fault in the files.
func whyNotStarted(env *step.Env) error {
	gate, _ := state.GateFile.Load(env.Host)
	if env.Store.Directory != "" && gate.Refusal != "" {
		return juju.Waiting("slurmctld may not start yet: %s", gate.Refusal)
	}
	return ErrExited
}

// pingFirst asks the first controller in slurm.conf, which is this unit. A standby's answer is not enough.
func pingFirst(ctx context.Context, client *slurm.Client) error {
	up, err := client.PingAll(ctx)
	if err == nil && !up[0] {
		return slurm.ErrUnreachable
	}
	return err
}
