package hold

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// statusWidth is how much of a message `juju status` shows in its table.
const statusWidth = 120

// Awaited is what a unit waits for. The zero value is nothing.
type Awaited struct {
	// Name follows "waiting for". Brief stands in for it if the table has no room.
	Name  string `json:"name"`
	Brief string `json:"brief"`
	// Limit is when the last job reaches its time limit. It is zero if that is not known.
	Limit time.Time `json:"limit,omitzero"`
	// Unlimited is set if a job has no time limit.
	Unlimited bool `json:"unlimited,omitempty"`
}

// Progress is the status of a removal. It says how long the wait can last, and how to end it at once
// with that consequence.
func (r Record) Progress(awaited Awaited, consequence, machineID string) string {
	// juju exec --machine runs as the user ubuntu.
	command := fmt.Sprintf("juju exec --machine %s -- sudo touch %s", machineID, ReleasePath)
	if r.Deadline.IsZero() {
		return awaited.status(consequence, command)
	}
	if awaited.Unlimited || awaited.Limit.After(r.Deadline) {
		awaited.Limit, awaited.Unlimited = r.Deadline, false
	}
	return awaited.status(consequence, command) + "; drain-timeout runs out at " + stamp(r.Deadline)
}

// status keeps the command within [statusWidth], so that it can be copied from the table.
func (a Awaited) status(consequence, command string) string {
	var end string
	if a.Unlimited {
		end = " (no time limit)"
	} else if !a.Limit.IsZero() {
		end = " until " + stamp(a.Limit)
	}
	rest := fmt.Sprintf("%s; to %s: `%s`", end, consequence, command)
	if whole := "waiting for " + a.Name + rest; len(whole) <= statusWidth-len("...") {
		return whole
	}
	return "waiting for " + a.Brief + rest + "; it waits for " + a.Name
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04Z") }

// Show puts a wait's progress in the unit's status. Juju 4 would not wait for a blocked unit.
func Show(ctx context.Context, unit *juju.Unit, progress string) {
	_ = unit.SetStatus(ctx, juju.Maintenance("%s", progress))
}
