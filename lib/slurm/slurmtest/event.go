package slurmtest

import (
	"fmt"
	"strings"
	"time"
)

// Event is a change in the life of a job or a reservation.
type Event struct {
	Time time.Time
	Kind EventKind
	// Subject is a job's id or a reservation's name.
	Subject string
	// Cause is empty for [Started].
	Cause Cause
	// Where names the nodes that a job started on, or the node or partition that the cause concerns.
	Where []string
}

// EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	Started  EventKind = "started"
	Requeued EventKind = "requeued"
	// Killed is any end of a job but its script's own.
	Killed EventKind = "killed"
	// Revived is a job that had ended, and that a stale job_state shows as pending or running. It may run again.
	Revived EventKind = "revived"
	// Reissued is a new job with an id that an earlier one had. The cause is that of the last stale job_state.
	Reissued EventKind = "reissued"
	// Orphaned is a finished record or a reservation that shows what slurm.conf no longer has.
	Orphaned EventKind = "orphaned"
)

// Cause says why it happened.
type Cause string

// The causes.
const (
	NodeRemoved      Cause = "node removed"
	PartitionRemoved Cause = "partition removed"
	HardwareChanged  Cause = "hardware changed"
	// StateLost means that slurmctld started without the state, or with an older copy than the last that was saved.
	StateLost Cause = "state lost"
	// SaveFailed means that slurmctld could not write its state, and was then reconfigured or started again.
	SaveFailed Cause = "save failed"
	// KilledUnsaved means that a power cut or SIGKILL came within [SaveInterval] of the change.
	KilledUnsaved Cause = "killed before the save"
	// StoppedUnsaved is like KilledUnsaved, for SIGTERM before 23.11.8.
	StoppedUnsaved Cause = "stopped without a save"
	// ProcessLost means that a node registered without the process of a job that Slurm had there.
	ProcessLost Cause = "process lost"
	// WrongMachine means that a second machine has registered under the name of the node.
	WrongMachine Cause = "another machine registered as its node"
	// TwoInControl means that a slurmctld has taken control while another has it, so any job may run twice.
	TwoInControl Cause = "two controllers in control"
	// NodeSetDown is `scontrol update state=down`. NodeFailed is a timeout or a reboot.
	NodeSetDown Cause = "node set down"
	NodeFailed  Cause = "node failed"
	// LimitReached is a limit on an account's usage, which is enforced without "safe".
	LimitReached Cause = "an account's limit was reached"
	// Requested is scancel or `scontrol requeue`.
	Requested Cause = "requested"
)

// String returns a line for a test's log.
func (e Event) String() string {
	text := fmt.Sprint(e.Time.Format(time.TimeOnly), " ", e.Subject, " ", e.Kind, " ", e.Where, " ", e.Cause)
	return strings.TrimSpace(text)
}

// OnEvent has f told of each event, in place of any earlier f. It must not use the cluster. An event
// that only time brings about is told when the cluster is next used.
func (c *Cluster) OnEvent(f func(Event)) { c.onEvent = f }

func (c *Cluster) emit(kind EventKind, subject string, cause Cause, where ...string) {
	if c.onEvent != nil {
		c.standStill(func() { c.onEvent(Event{Time: c.now, Kind: kind, Subject: subject, Cause: cause, Where: where}) })
	}
}
