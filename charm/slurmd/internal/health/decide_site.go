package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	// siteTimeout limits one run of the site's check.
	siteTimeout = 30 * time.Second
	// breakdownsToFail is how often in a row the site's check must hang or crash before it fails the node.
	// Once may be a busy moment. A check of a dead mount hangs every time.
	breakdownsToFail = 2
)

var hung = fmt.Sprintf("health-check-command did not finish in %s", siteTimeout)

// breakdowns counts the latest runs in a row in which the site's check hung or crashed.
type breakdowns struct {
	Count int `json:"count,omitempty"`
	// Group is the process group of the run that hung.
	Group int `json:"group,omitempty"`
}

// judgeSite judges a run of the site's check. lastLine is from its output, and err is set if it did not run to its end.
func judgeSite(out host.Output, lastLine string, err error, before breakdowns) (finding, breakdowns) {
	// A shell exits with these for a program that it cannot run, and with 128 + n after signal n.
	const (
		cannotExecute = 126
		notFound      = 127
		lastSignal    = 128 + 64
	)
	switch code := out.ExitCode; {
	case errors.Is(err, context.DeadlineExceeded):
		return before.another(out.Group, hung)
	case err != nil:
		return found(unknown, "health-check-command: %v", err), breakdowns{}
	case code == 0:
		return found(passed, "health-check-command passed"), breakdowns{}
	case code == cannotExecute || code == notFound:
		return found(unknown, "health-check-command cannot run a program: %.200s", lastLine), breakdowns{}
	case code < 0 || code > notFound && code <= lastSignal:
		return before.another(0, fmt.Sprintf("health-check-command crashed: %.200s", lastLine))
	}
	return found(failed, "health-check-command failed: %.200s", lastLine), breakdowns{}
}

// stillHung is the finding while a run that hung cannot be killed. A new run would only hang beside it.
func (b breakdowns) stillHung() (finding, breakdowns) {
	return b.another(b.Group, hung+", and cannot be killed")
}

func (b breakdowns) another(group int, detail string) (finding, breakdowns) {
	next := breakdowns{Count: min(b.Count+1, breakdownsToFail), Group: group}
	if next.Count == breakdownsToFail {
		return finding{Outcome: failed, Detail: detail}, next
	}
	return finding{Outcome: unknown, Detail: detail}, next
}
