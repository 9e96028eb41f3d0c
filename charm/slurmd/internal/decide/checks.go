package decide

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	// SiteTimeout is how long the site's check may take.
	SiteTimeout = 30 * time.Second
	// breakdownsToFail is how often in a row the site's check must hang or crash for the node to fail it.
	// Once may be a busy moment. A check of a dead mount hangs every time.
	breakdownsToFail = 2

	// The margin of the memory check is the larger of these.
	leastMarginMiB = 256
	marginPercent  = 2
)

var hung = fmt.Sprintf("health-check-command did not finish in %s", SiteTimeout)

// StillHung is the finding while a run that hung cannot be killed. Another would only join it.
func (b Breakdowns) StillHung() (Finding, Breakdowns) {
	return b.another(b.Group, hung+", and cannot be killed")
}

// Site judges a run of the site's check. said is its last line, and err is set if it did not run to its end.
func Site(out host.Output, said string, err error, before Breakdowns) (Finding, Breakdowns) {
	// These are the codes by which a shell reports a program that it cannot run, and a signal.
	const cannotExecute, notFound, lastSignal = 126, 127, 128 + 64
	switch code := out.ExitCode; {
	case errors.Is(err, context.DeadlineExceeded):
		return before.another(out.Group, hung)
	case err != nil:
		return Found(Unknown, "health-check-command: %v", err), Breakdowns{}
	case code == 0:
		return Found(Passed, "health-check-command passed"), Breakdowns{}
	case code == cannotExecute || code == notFound:
		return Found(Unknown, "health-check-command cannot run a program: %.200s", said), Breakdowns{}
	case code < 0 || code > notFound && code <= lastSignal:
		return before.another(0, fmt.Sprintf("health-check-command crashed: %.200s", said))
	}
	return Found(Failed, "health-check-command failed: %.200s", said), Breakdowns{}
}

func (b Breakdowns) another(group int, detail string) (Finding, Breakdowns) {
	b = Breakdowns{Count: min(b.Count+1, breakdownsToFail), Group: group}
	if b.Count == breakdownsToFail {
		return Finding{Outcome: Failed, Detail: detail}, b
	}
	return Finding{Outcome: Unknown, Detail: detail}, b
}

// Memory is the amounts that the memory check compares, in MiB.
type Memory struct {
	// Available is MemAvailable. Expected is what Slurm may hand to jobs.
	Available, Expected, Margin int64
}

// MemoryOf returns them for a node with that RealMemory and MemSpecLimit.
func MemoryOf(available, total, reserved int64) Memory {
	return Memory{Available: available, Expected: total - reserved, Margin: max(leastMarginMiB, total*marginPercent/100)}
}

// Enough reports whether an idle node could give its next job the memory that Slurm promises.
func (m Memory) Enough() bool { return m.Available >= m.Expected-m.Margin }
