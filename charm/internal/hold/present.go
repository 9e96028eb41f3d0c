package hold

import (
	"fmt"
	"time"

	"github.com/muster-hpc/muster/internal/words"
)

const (
	// statusWidth is how much of a message `juju status` shows in its table.
	statusWidth = 120
	// Listed is how many jobs or sessions a status names before it counts the rest.
	Listed = 5
)

// Awaited is what a unit waits for, in the words of its status. The zero value is nothing.
type Awaited struct {
	// Name follows "waiting for". Brief replaces Name if the table has no room.
	Name  string `json:"name"`
	Brief string `json:"brief"`
	// Limit is when the last job reaches its time limit. It is zero if that is not known.
	Limit time.Time `json:"limit,omitzero"`
	// Unlimited is set if a job has no time limit.
	Unlimited bool `json:"unlimited,omitempty"`
}

// IsNothing reports whether the wait is over.
func (a Awaited) IsNothing() bool { return a.Name == "" }

// Awaited puts the work into words.
func (w Work) Awaited() Awaited {
	switch {
	case w.Level == Idle:
		return Awaited{}
	case w.Level == Unconfirmed:
		return ForAnswer()
	case len(w.Sessions) > 0:
		return ForSessions(w.Sessions)
	case len(w.Jobs) == 0:
		return ForJobs(nil)
	}
	awaited := ForJobs(w.Jobs)
	awaited.Limit = w.Limit
	awaited.Unlimited = w.Unlimited
	return awaited
}

// ForJobs is the wait for jobs. ids is empty if they cannot be named.
func ForJobs(ids []string) Awaited {
	if len(ids) == 0 {
		return Awaited{Name: "jobs", Brief: "jobs"}
	}
	return Awaited{Name: words.Labelled("job", ids, Listed), Brief: words.Count(len(ids), "job")}
}

// ForSessions is the wait for what [Sessions] has returned.
func ForSessions(sessions []string) Awaited {
	if len(sessions) == 0 {
		return Awaited{}
	}
	if sessions[0] == unreadProcesses {
		return Awaited{Name: unreadProcesses, Brief: "/proc"}
	}
	return Awaited{Name: words.List(sessions, Listed), Brief: words.Count(len(sessions), "interactive job")}
}

// ForAnswer is the wait of a node that looks idle while slurmctld cannot be asked.
func ForAnswer() Awaited {
	const silent = "slurmctld, which does not answer"
	return Awaited{Name: silent + ", to confirm that no job is here", Brief: silent}
}

// Progress is the status of a removal. It says how long the wait can last, and gives the command that ends the
// wait at once. consequence is what that command does, such as "requeue".
func (r Record) Progress(awaited Awaited, consequence, machineID string) string {
	// juju exec --machine runs as the user ubuntu.
	command := fmt.Sprintf("juju exec --machine %s -- sudo touch %s", machineID, ReleasePath)
	if r.Deadline.IsZero() {
		return awaited.status(consequence, command)
	}
	if awaited.Unlimited || awaited.Limit.After(r.Deadline) {
		awaited.Limit = r.Deadline
		awaited.Unlimited = false
	}
	return awaited.status(consequence, command) + "; drain-timeout runs out at " + stamp(r.Deadline)
}

// status keeps the command within [statusWidth], so that it can be copied from the table.
func (a Awaited) status(consequence, command string) string {
	var end string
	switch {
	case a.Unlimited:
		end = " (no time limit)"
	case !a.Limit.IsZero():
		end = " until " + stamp(a.Limit)
	}
	rest := fmt.Sprintf("%s; to %s: `%s`", end, consequence, command)
	if whole := "waiting for " + a.Name + rest; len(whole) <= statusWidth-len("...") {
		return whole
	}
	return "waiting for " + a.Brief + rest + "; it waits for " + a.Name
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04Z") }
