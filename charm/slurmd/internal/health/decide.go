package health

import (
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// outcome is how one run of a check ended.
type outcome string

// A check that is switched off passes.
const (
	passed  outcome = "passed"
	failed  outcome = "failed"
	unknown outcome = "unknown"
)

// finding is an outcome and its grounds. The zero value belongs to a check that has not run.
type finding struct {
	Outcome outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// String returns a form such as "passed: idle-memory-check is off".
func (f finding) String() string { return string(f.Outcome) + ": " + f.Detail }

func found(result outcome, format string, args ...any) finding {
	return finding{Outcome: result, Detail: fmt.Sprintf(format, args...)}
}

// update returns the finding that stands after another run of the check.
func (f finding) update(next finding) finding {
	decided := f.Outcome == passed || f.Outcome == failed
	if decided && next.Outcome == unknown {
		return f
	}
	// A finding keeps its first figures, since each change of the text costs the controller a hook.
	if f.Outcome == next.Outcome && withoutDigits(f.Detail) == withoutDigits(next.Detail) {
		return f
	}
	return next
}

func withoutDigits(detail string) string {
	return strings.Join(strings.FieldsFunc(detail, unicode.IsDigit), "")
}

// State is what the checks have found since the machine booted.
type State struct {
	// Memory and Site are the findings that stand for those checks. Others has those of any later check, by name.
	Memory finding            `json:"memory"`
	Site   finding            `json:"site"`
	Others map[string]finding `json:"others,omitempty"`
	notes
	// Admitted is set once the checks have passed, which lets slurmd start.
	Admitted bool `json:"admitted"`
	// SlurmOwed and WakeOwed are set until Slurm and the unit have been told of a change.
	SlurmOwed bool      `json:"slurm-owed,omitempty"`
	WakeOwed  bool      `json:"wake-owed,omitempty"`
	CheckedAt time.Time `json:"checked-at"`
	// Inputs is a digest of the settings and the metadata of the last round.
	Inputs string `json:"inputs"`
}

// notes is what single checks remember from one round to the next.
type notes struct {
	Slurmd slurmdNotes `json:"daemon,omitzero"`
	// Undecided is why the site's check could not tell in the last round, or "".
	Undecided  string     `json:"undecided,omitempty"`
	Breakdowns breakdowns `json:"breakdowns,omitzero"`
}

// findingOf returns the finding that stands for a check.
func (s State) findingOf(check string) finding {
	switch check {
	case slurmdName:
		return s.Slurmd.Finding
	case memoryName:
		return s.Memory
	case siteName:
		return s.Site
	}
	return s.Others[check]
}

// with returns the state after one check's latest finding.
func (s State) with(check string, latest finding) State {
	stands := s.findingOf(check).update(latest)
	switch check {
	case slurmdName:
		// That check keeps its finding in its notes, word for word.
	case memoryName:
		s.Memory = stands
	case siteName:
		s.Site = stands
	default:
		others := map[string]finding{}
		maps.Copy(others, s.Others)
		others[check] = stands
		s.Others = others
	}
	return s
}

// Verdict sums up the checks. One failure makes the node unhealthy. It is healthy once every check that gates has passed.
func (s State) Verdict() slurmd.Health {
	verdict := slurmd.Healthy
	for _, c := range checks {
		result := s.findingOf(c.name()).Outcome
		if result == failed {
			return slurmd.Unhealthy
		}
		if c.gates() && result != passed {
			verdict = slurmd.Unchecked
		}
	}
	return verdict
}

// Detail says why the node is unhealthy or unchecked.
func (s State) Detail() string {
	relevant := unknown
	if s.Verdict() == slurmd.Unhealthy {
		relevant = failed
	}
	var details []string
	for _, c := range checks {
		if f := s.findingOf(c.name()); f.Outcome == relevant {
			details = append(details, f.Detail)
		}
	}
	return strings.Join(details, "; ")
}

// results is what one round has found.
type results struct {
	at time.Time
	// inputs is as in [State].
	inputs string
	// findings is keyed by the check's name.
	findings map[string]finding
	notes    notes
	// mayBeDrained is set while Slurm may still hold a drain by these checks from before the boot.
	mayBeDrained bool
}

// after returns what is known once a round has ended, and who has yet to be told.
func (s State) after(round results) State {
	next := s
	for check, latest := range round.findings {
		next = next.with(check, latest)
	}
	next.notes = round.notes
	next.CheckedAt = round.at
	next.Inputs = round.inputs
	next.Admitted = s.Admitted || next.Verdict() == slurmd.Healthy

	changed := next.Verdict() != s.Verdict()
	next.WakeOwed = s.WakeOwed || changed || next.Detail() != s.Detail() || next.Undecided != s.Undecided
	// Before the node is admitted, slurmd is not running, and the controller decides when the node enters service.
	// But the controller may never have heard the verdict behind a drain from before the boot.
	next.SlurmOwed = s.SlurmOwed || changed && (s.Admitted || round.mayBeDrained)
	return next
}

// command returns what Slurm is to be told of a new verdict, which may be nothing. A node that is out of
// service for any other cause is left alone.
func (s State) command(node slurm.Node) (action membership.Action, reason string) {
	switch cause, _ := membership.CauseOf(node.Reason); {
	case s.Verdict() == slurmd.Unhealthy && !node.OutOfService():
		return membership.Drain, membership.CauseHealth.Reason(s.Detail())
	case s.Verdict() == slurmd.Healthy && node.Flags.HasAny(slurm.FlagDrain) && cause == membership.CauseHealth:
		return membership.Undrain, ""
	}
	return "", ""
}

// due reports whether the charm has to run the checks itself. It does if their inputs have changed, or if
// something is unsettled and Slurm has not run them for longer than its usual interval.
func (s State) due(inputs string, now time.Time) bool {
	const overdue = 3 * time.Minute
	settled := s.Verdict() == slurmd.Healthy && s.Undecided == "" && !s.SlurmOwed
	return s.Inputs != inputs || !settled && now.Sub(s.CheckedAt).Abs() >= overdue
}
