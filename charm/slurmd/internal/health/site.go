package health

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const siteTimeout = 30 * time.Second

// checkSite runs health-check-command.
func checkSite(ctx context.Context, h host.Host, in inputs) Finding {
	command := in.settings.Command
	if len(command) == 0 {
		return finding(Passed, "health-check-command is not set")
	}
	_, err := h.Run(ctx, host.Command{Name: command[0], Args: command[1:], Env: in.metadata.environment(), Timeout: siteTimeout})
	exit, exited := errors.AsType[*host.ExitError](err)
	switch {
	case err == nil:
		return finding(Passed, "health-check-command passed")
	case errors.Is(err, context.DeadlineExceeded):
		return finding(Unknown, "health-check-command did not finish in %s", siteTimeout)
	case !exited:
		return finding(Unknown, "health-check-command: %v", err)
	case crashed(exit.ExitCode):
		return finding(Unknown, "health-check-command crashed: %.200s", slurm.CleanReason(err.Error()))
	}
	return finding(Failed, "health-check-command failed: %.200s", slurm.CleanReason(err.Error()))
}

// crashed knows a signal, and the codes by which a shell reports one or a program that it cannot run.
func crashed(code int) bool {
	const cannotExecute, lastSignal = 126, 128 + 64
	return code < 0 || code >= cannotExecute && code <= lastSignal
}
