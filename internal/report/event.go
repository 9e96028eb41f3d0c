package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/words"
)

// EventKind is what an [Event] did.
type EventKind string

// The kinds. Leave is a unit's departure, and Remove the end of its node or partition in slurm.conf.
const (
	Begin        EventKind = "begin"
	Join         EventKind = "join"
	Drain        EventKind = "drain"
	Down         EventKind = "down"
	Resume       EventKind = "resume"
	Leave        EventKind = "leave"
	Remove       EventKind = "remove"
	SetPartition EventKind = "partition"
	Requeue      EventKind = "requeue"
	Reconfigure  EventKind = "reconfigure"
	Rollback     EventKind = "rollback"
	Rotation     EventKind = "rotation"
	Restore      EventKind = "restore"
	Failover     EventKind = "failover"
	Hold         EventKind = "hold"
	Lost         EventKind = "lost"
	// AccountChange is a change that the option accounts has made to the accounting database.
	AccountChange EventKind = "accounts"
)

// Event is one change of the cluster.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Nodes is a hostlist.
	Nodes     string `json:"nodes,omitempty"`
	Partition string `json:"partition,omitempty"`
	// Jobs are those that were requeued, held or lost, or that were running on the nodes.
	Jobs  []string `json:"jobs,omitempty"`
	Cause string   `json:"cause"`
}

// History is the JSON of the history action. The oldest event comes first.
type History struct {
	Version int     `json:"version"`
	Events  []Event `json:"events"`
	// Omitted counts the older events that also match.
	Omitted int `json:"omitted,omitempty"`
}

// Subject names what the event happened to, or is "" for the whole cluster.
func (e Event) Subject() string {
	if e.isOfJobs() {
		return e.jobs()
	}
	return cmp.Or(e.Nodes, e.Partition)
}

// Why is the cause, with the jobs that were running.
func (e Event) Why() string {
	if e.isOfJobs() || len(e.Jobs) == 0 {
		return e.Cause
	}
	return e.Cause + "; running: " + e.jobs()
}

func (e Event) isOfJobs() bool { return e.Kind == Requeue || e.Kind == Hold || e.Kind == Lost }

func (e Event) jobs() string {
	const shown = 5
	return words.Labelled("job", e.Jobs, shown)
}

// Note says what the list lacks, or is "".
func (h History) Note() string {
	switch {
	case len(h.Events) == 0:
		return "No event matches."
	case h.Omitted > 0:
		return fmt.Sprintf("Older events left out: %d. Name a target or a job to see them.", h.Omitted)
	}
	return ""
}

// Text has a line for each event.
func (h History) Text() string {
	lines := []string{h.Note()}
	for _, e := range h.Events {
		lines = append(lines, e.Time.Format(time.RFC3339)+" "+strings.TrimSpace(string(e.Kind)+" "+e.Subject())+": "+e.Why())
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
