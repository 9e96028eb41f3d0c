package config

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	startPatience = time.Minute
	startPoll     = 300 * time.Millisecond
	maxLogRead    = 1 << 20
)

// Daemon returns the slurmctld service.
func Daemon(h host.Host) service.Service { return service.Service{Host: h, Name: "slurmctld"} }

// If a pass is killed with files on trial and slurmctld then refuses them, systemd puts the old ones
// back itself. 1 is the status of Slurm's fatal errors.
var daemonSpec = service.Spec{Settings: []string{
	`ExecStopPost=-+/bin/sh -c '[ "$$EXIT_STATUS" != 1 ] || [ ! -e ` + fallbackDir + `/slurm.conf ] || mv ` + fallbackDir + `/*.conf ` + confDir + `'`,
}}

// errRefused means that slurmctld did not take the files.
var errRefused = errors.New("slurmctld exited")

// start starts the daemon afresh, and waits for it to answer: systemctl succeeds either way.
func (c *Candidate) start(ctx context.Context, client *slurm.Client) error {
	daemon := Daemon(c.host)
	before, err := daemon.State(ctx)
	if err != nil {
		return err
	}
	started, err := daemon.Ensure(ctx, daemonSpec)
	if err == nil && started.PID == before.PID && !before.Stopped() {
		err = daemon.Restart(ctx)
	}
	if errors.Is(err, service.ErrMasked) {
		return err
	}
	for deadline := c.host.Clock.Now().Add(startPatience); ; {
		state, err := daemon.State(ctx)
		if err != nil {
			return err
		}
		if !state.Running() {
			return errRefused
		}
		if err = client.Ping(ctx); err == nil || c.host.Clock.Now().After(deadline) {
			return err
		}
		if err := c.host.Clock.Sleep(ctx, startPoll); err != nil {
			return err
		}
	}
}

// watchLog returns a function that gives the cause of a failure that follows the call.
func (c *Candidate) watchLog(ctx context.Context) func(fallback error) string {
	path := c.values.logFile()
	var offset int64
	if info, err := c.host.FS.Stat(path); err == nil {
		offset = info.Size()
	}
	return func(fallback error) string {
		if file, err := c.host.FS.Open(path); err == nil {
			defer func() { _ = file.Close() }()
			added, _ := io.ReadAll(io.LimitReader(io.NewSectionReader(file, offset, math.MaxInt64-offset), maxLogRead))
			if complaint := settings.FindComplaint(string(added)); complaint != "" {
				return complaint.Error()
			}
		}
		if complaint := settings.FindComplaint(Daemon(c.host).Complaint(ctx)); complaint != "" {
			return complaint.Error()
		}
		return fallback.Error()
	}
}
