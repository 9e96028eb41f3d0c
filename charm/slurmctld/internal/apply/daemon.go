package apply

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/muster-hpc/muster/charm/internal/service"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
)

const (
	startPatience = time.Minute
	startPoll     = 300 * time.Millisecond
	maxLogRead    = 1 << 20
)

// If a pass is killed with files on trial and slurmctld then refuses them, systemd puts the old ones
// back itself. 1 is the status of Slurm's fatal errors.
var daemonSpec = service.Spec{Settings: []string{
	`ExecStopPost=-+/bin/sh -c '[ "$$EXIT_STATUS" != 1 ] || [ ! -e ` + conffile.FallbackDir + `/slurm.conf ] || mv ` + conffile.FallbackDir + `/*.conf ` + conffile.Dir + `'`,
}}

// errRefused means that slurmctld did not take the files.
var errRefused = errors.New("slurmctld exited")

// start starts the daemon afresh, and waits for it to answer: systemctl succeeds either way.
func (a *applier) start(ctx context.Context) error {
	daemon := a.daemon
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
	for deadline := a.host.Clock.Now().Add(startPatience); ; {
		state, err := daemon.State(ctx)
		if err != nil {
			return err
		}
		if !state.Running() {
			return errRefused
		}
		if err = a.slurm.Ping(ctx); err == nil || a.host.Clock.Now().After(deadline) {
			return err
		}
		if err := a.host.Clock.Sleep(ctx, startPoll); err != nil {
			return err
		}
	}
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
