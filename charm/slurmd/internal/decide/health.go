package decide

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Outcome is how one run of a check ended.
type Outcome string

// The outcomes. A check that is switched off passes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Finding is an outcome and its grounds.
type Finding struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// String returns a form such as "passed: idle-memory-check is off".
func (f Finding) String() string { return string(f.Outcome) + ": " + f.Detail }

// Found returns a finding whose detail is formatted.
func Found(outcome Outcome, format string, args ...any) Finding {
	return Finding{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// Health is what the checks have found since the machine booted.
type Health struct {
	// Memory and Site are the last findings that could tell, if there were any.
	Memory Finding `json:"memory"`
	Site   Finding `json:"site"`
	Daemon Daemon  `json:"daemon,omitzero"`
	// Undecided is why the site's check could not tell in its last run, if it could not.
	Undecided  string     `json:"undecided,omitempty"`
	Breakdowns Breakdowns `json:"breakdowns,omitzero"`
	// Admitted is set once the checks have passed, which lets slurmd start.
	Admitted bool `json:"admitted"`
	// SlurmOwed and WakeOwed are set until Slurm and the unit have been told of a change.
	SlurmOwed bool      `json:"slurm-owed,omitempty"`
	WakeOwed  bool      `json:"wake-owed,omitempty"`
	CheckedAt time.Time `json:"checked-at"`
	// Inputs is a digest of the settings and the metadata of the last run.
	Inputs string `json:"inputs"`
}

// Verdict sums up the checks.
func (s Health) Verdict() slurmd.Health {
	switch {
	case s.Memory.Outcome == Failed || s.Site.Outcome == Failed || s.Daemon.Finding.Outcome == Failed:
		return slurmd.Unhealthy
	case s.Memory.Outcome == Passed && s.Site.Outcome == Passed:
		return slurmd.Healthy
	}
	return slurmd.Unchecked
}

// Detail says why the node is unhealthy or unchecked.
func (s Health) Detail() string {
	telling := Unknown
	if s.Verdict() == slurmd.Unhealthy {
		telling = Failed
	}
	var details []string
	for _, f := range []Finding{s.Daemon.Finding, s.Memory, s.Site} {
		if f.Outcome == telling {
			details = append(details, f.Detail)
		}
	}
	return strings.Join(details, "; ")
}

// update returns what is known after a new finding. A failure keeps its first figures, since each
// change of the text costs the controller a hook.
func (f Finding) update(next Finding) Finding {
	known := f.Outcome == Passed || f.Outcome == Failed
	if known && next.Outcome == Unknown || f.Outcome == next.Outcome && wording(f.Detail) == wording(next.Detail) {
		return f
	}
	return next
}

func wording(detail string) string {
	return strings.Join(strings.FieldsFunc(detail, unicode.IsDigit), "")
}

// Breakdowns is what remains of the latest runs of the site's check, if they hung or crashed.
type Breakdowns struct {
	Count int `json:"count,omitempty"`
	// Group is the process group of the run that hung.
	Group int `json:"group,omitempty"`
}

// Run is what one run of the checks has found.
type Run struct {
	At           time.Time
	Inputs       string
	Memory, Site Finding
	Breakdowns   Breakdowns
	Daemon       Daemon
	// MayBeDrained is set while Slurm may still hold a drain by these checks from before the boot.
	MayBeDrained bool
}

// After returns what is known once a run has ended, and who has yet to be told.
func (s Health) After(run Run) Health {
	next := s
	next.Memory, next.Site, next.Breakdowns = s.Memory.update(run.Memory), s.Site.update(run.Site), run.Breakdowns
	next.Daemon = run.Daemon
	next.CheckedAt, next.Inputs, next.Undecided = run.At, run.Inputs, ""
	if run.Site.Outcome == Unknown {
		next.Undecided = run.Site.Detail
	}
	next.Admitted = s.Admitted || next.Verdict() == slurmd.Healthy
	changed := next.Verdict() != s.Verdict()
	next.WakeOwed = s.WakeOwed || changed || next.Detail() != s.Detail() || next.Undecided != s.Undecided
	// Until it is admitted slurmd is not running, and the controller decides on its entry. But the
	// controller may never have heard the verdict behind a drain from before the boot.
	next.SlurmOwed = s.SlurmOwed || changed && (s.Admitted || run.MayBeDrained)
	return next
}

// Command returns what Slurm is to be told of a new verdict, which may be nothing. A node that is out of
// service for any other cause is left alone.
func (s Health) Command(node slurm.Node) (action membership.Action, reason string) {
	switch cause, _ := membership.CauseOf(node.Reason); {
	case s.Verdict() == slurmd.Unhealthy && !node.OutOfService():
		return membership.Drain, membership.CauseHealth.Reason(s.Detail())
	case s.Verdict() == slurmd.Healthy && node.Flags.HasAny(slurm.FlagDrain) && cause == membership.CauseHealth:
		return membership.Undrain, ""
	}
	return "", ""
}

// Due reports whether the charm has to run the checks itself: their inputs have changed, or something is
// unsettled and Slurm has not run them for longer than it usually waits.
func (s Health) Due(inputs string, now time.Time) bool {
	const overdue = 3 * time.Minute
	settled := s.Verdict() == slurmd.Healthy && s.Undecided == "" && !s.SlurmOwed
	return s.Inputs != inputs || !settled && now.Sub(s.CheckedAt).Abs() >= overdue
}
