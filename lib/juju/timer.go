package juju

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	systemdDir       = paths.SystemdDir + "/"
	systemctlTimeout = time.Minute
)

// tickService runs one pass. ConditionPathExists skips it if the unit was removed by force. The timeout
// is for a request that Juju has dropped: it ends only juju-exec's wait, never a pass, which the agent runs.
// systemd repeats a request that fails, as when the agent is restarting, unless it was the pass that failed.
const tickService = `[Unit]
Description=Reconcile Juju unit %[1]s
ConditionPathExists=%[2]s
StartLimitIntervalSec=0

[Service]
Type=oneshot
TimeoutStartSec=15min
Restart=on-failure
RestartSec=10
RestartPreventExitStatus=%[3]d
ExecStart=/usr/bin/juju-exec -u %[1]s "JUJU_DISPATCH_PATH=hooks/tick ./dispatch"
`

// wakeService waits for a running pass before it starts another. Starting the tick service
// directly would merge with that pass, which may have looked too early.
const wakeService = `[Unit]
Description=Ask Juju unit %[1]s to reconcile
After=%[2]s
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/usr/bin/systemctl start --no-block %[2]s
`

const tickTimer = `[Unit]
Description=Reconcile Juju unit %[1]s regularly

[Timer]
OnActiveSec=%[2]ds
OnUnitInactiveSec=%[2]ds
AccuracySec=100ms

[Install]
WantedBy=timers.target
`

var unitNamePattern = regexp.MustCompile(`^[a-z][a-z0-9-]*/[0-9]+$`)

// Wake asks for a pass of a unit on this machine, such as "web/0", and does not wait for it. It is
// for programs that run as root outside a hook. The pass starts after the call, even if another is
// running. Wake fails before the unit's first hook and once the unit is dying.
func Wake(ctx context.Context, machine host.Host, unit string) error {
	if !unitNamePattern.MatchString(unit) {
		return fmt.Errorf("cannot wake %q: a unit's name looks like web/0", unit)
	}
	if err := systemctl(ctx, machine, "start", "--no-block", systemdName("wake", unit, "service")); err != nil {
		return fmt.Errorf("cannot wake %s: %w", unit, err)
	}
	return nil
}

func systemdName(role, unit, kind string) string {
	return "juju-" + role + "-" + strings.Replace(unit, "/", "-", 1) + "." + kind
}

func systemctl(ctx context.Context, machine host.Host, args ...string) error {
	_, err := machine.Run(ctx, host.Command{Name: "systemctl", Args: args, Timeout: systemctlTimeout})
	return err
}

// installServices needs no daemon-reload, since systemd loads a new unit when it is first used.
func (u *Unit) installServices() error {
	tick := systemdName("tick", u.Name(), "service")
	wake := systemdName("wake", u.Name(), "service")
	_, tickErr := u.Host().WriteFile(host.File{Path: systemdDir + tick, Data: fmt.Appendf(nil, tickService, u.Name(), u.CharmDir(), exitFailedPass)})
	_, wakeErr := u.Host().WriteFile(host.File{Path: systemdDir + wake, Data: fmt.Appendf(nil, wakeService, u.Name(), tick)})
	return errors.Join(tickErr, wakeErr)
}

// abandonTick stops the tick service after a refresh. Juju has dropped its request without an answer,
// and the timer does not start a service that is still running.
func (u *Unit) abandonTick(ctx context.Context) error {
	// The refresh may have changed the services.
	if err := systemctl(ctx, u.Host(), "daemon-reload"); err != nil {
		return err
	}
	return systemctl(ctx, u.Host(), "stop", "--no-block", systemdName("tick", u.Name(), "service"))
}

func (u *Unit) removeServices(ctx context.Context) error {
	timerErr := u.setTimer(ctx, 0)
	_, tickErr := u.Host().RemoveFile(systemdDir + systemdName("tick", u.Name(), "service"))
	_, wakeErr := u.Host().RemoveFile(systemdDir + systemdName("wake", u.Name(), "service"))
	return errors.Join(timerErr, tickErr, wakeErr)
}

// setTimer makes the timer run at an interval, or removes it for zero.
func (u *Unit) setTimer(ctx context.Context, interval time.Duration) error {
	name := systemdName("tick", u.Name(), "timer")
	file := host.File{Path: systemdDir + name, Data: fmt.Appendf(nil, tickTimer, u.Name(), interval/time.Second)}
	switch interval {
	case 0:
		if exists, _ := afero.Exists(u.Host().FS, file.Path); !exists {
			u.memory.Interval = 0
			return nil
		}
	case u.memory.Interval:
		if current, err := u.Host().ReadFile(file.Path); err == nil && string(current) == string(file.Data) {
			return nil
		}
	}

	// Forget the interval first, so that the next run sets the timer again if this one is killed.
	u.memory.Interval = 0
	if err := u.saveMemory(); err != nil {
		return err
	}
	if interval == 0 {
		if err := systemctl(ctx, u.Host(), "disable", "--now", name); err != nil {
			return fmt.Errorf("cannot stop the timer: %w", err)
		}
		_, err := u.Host().RemoveFile(file.Path)
		return err
	}
	if _, err := u.Host().WriteFile(file); err != nil {
		return err
	}
	for _, args := range [][]string{{"daemon-reload"}, {"enable", name}, {"restart", name}} {
		if err := systemctl(ctx, u.Host(), args...); err != nil {
			return fmt.Errorf("cannot start the timer: %w", err)
		}
	}
	u.memory.Interval = interval
	return nil
}
