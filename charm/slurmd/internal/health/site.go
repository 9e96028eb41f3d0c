package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	siteTimeout = 30 * time.Second
	// breakdownsToFail is how often in a row the site's check must hang or crash for the node to fail it.
	// Once may be a busy moment. A check of a dead mount hangs every time.
	breakdownsToFail = 2
)

// Breakdowns is what remains of the latest runs of the site's check, if they hung or crashed.
type Breakdowns struct {
	Count int `json:"count,omitempty"`
	// Group is the process group of the run that hung.
	Group int `json:"group,omitempty"`
}

// checkSite runs health-check-command, and returns the breakdowns that there are afterwards.
func checkSite(ctx context.Context, h host.Host, in inputs, before Breakdowns) (Finding, Breakdowns) {
	command := in.settings.Command
	if len(command) == 0 {
		return finding(Passed, "health-check-command is not set"), Breakdowns{}
	}
	hung := fmt.Sprintf("health-check-command did not finish in %s", siteTimeout)
	// A process that cannot be killed would be joined by another at every check.
	if before.Group != 0 && slices.ContainsFunc(machine.Processes(h), func(p machine.Process) bool { return p.Group == before.Group }) {
		return before.another(before.Group, hung+", and cannot be killed")
	}
	out, err := h.Runner.Run(ctx, host.Command{Name: command[0], Args: command[1:], Env: in.metadata.environment(), Timeout: siteTimeout, MayBeRemote: true})
	said := slurm.CleanReason((&host.ExitError{Name: command[0], Output: out}).Error())
	// These are the codes by which a shell reports a program that it cannot run, and a signal.
	const cannotExecute, notFound, lastSignal = 126, 127, 128 + 64
	switch code := out.ExitCode; {
	case errors.Is(err, context.DeadlineExceeded):
		return before.another(out.Group, hung)
	case err != nil:
		return finding(Unknown, "health-check-command: %v", err), Breakdowns{}
	case code == 0:
		return finding(Passed, "health-check-command passed"), Breakdowns{}
	case code == cannotExecute || code == notFound:
		return finding(Unknown, "health-check-command cannot run a program: %.200s", said), Breakdowns{}
	case code < 0 || code > notFound && code <= lastSignal:
		return before.another(0, fmt.Sprintf("health-check-command crashed: %.200s", said))
	}
	return finding(Failed, "health-check-command failed: %.200s", said), Breakdowns{}
}

func (b Breakdowns) another(group int, detail string) (Finding, Breakdowns) {
	b = Breakdowns{Count: min(b.Count+1, breakdownsToFail), Group: group}
	if b.Count == breakdownsToFail {
		return Finding{Outcome: Failed, Detail: detail}, b
	}
	return Finding{Outcome: Unknown, Detail: detail}, b
}
