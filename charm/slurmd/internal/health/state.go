// Package health checks a compute node, keeps the verdict, and drains or undrains the node when
// the verdict changes. Slurm, systemd and the charm all run it.
package health

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

// Settings says which checks run.
type Settings struct {
	Memory bool `json:"memory"`
	// Command is the site's own check, as a program and its arguments.
	Command []string `json:"command,omitempty"`
}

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

func finding(outcome Outcome, format string, args ...any) Finding {
	return Finding{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// State is what the checks have found since the machine booted.
type State struct {
	// Memory and Site are the last findings that could tell, if there were any.
	Memory Finding `json:"memory"`
	Site   Finding `json:"site"`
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

var (
	settingsFile = stored.File[Settings]{Path: stored.Dir + "/health-settings.json", Version: 1}
	// A container shares its host's boot id, so only a file in /run shows that it has rebooted.
	stateFile = stored.File[State]{Path: stored.BootDir + "/health.json", Version: 1}
	// drainFile is true while Slurm may hold a drain by these checks, which outlives a reboot.
	drainFile = stored.File[bool]{Path: stored.Dir + "/health-drain.json", Version: 1}
)

// Current returns the state without running a check.
func Current(h host.Host) (State, error) { return stateFile.Load(h) }

// Verdict sums up the checks.
func (s State) Verdict() slurmd.Health {
	switch {
	case s.Memory.Outcome == Failed || s.Site.Outcome == Failed:
		return slurmd.Unhealthy
	case s.Memory.Outcome == Passed && s.Site.Outcome == Passed:
		return slurmd.Healthy
	}
	return slurmd.Unchecked
}

// Detail says why the node is unhealthy or unchecked.
func (s State) Detail() string {
	telling := Unknown
	if s.Verdict() == slurmd.Unhealthy {
		telling = Failed
	}
	var details []string
	for _, f := range []Finding{s.Memory, s.Site} {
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

// Configure writes what the checks read.
func Configure(h host.Host, settings Settings, metadata Metadata) error {
	if _, err := h.WriteFile(host.File{Path: MetadataPath, Data: metadata.render()}); err != nil {
		return err
	}
	return settingsFile.Save(h, settings)
}

// Forget removes every file of the checks, so that the machine's next unit starts afresh.
func Forget(h host.Host) error {
	for _, path := range []string{MetadataPath, settingsFile.Path, stateFile.Path, drainFile.Path} {
		if _, err := h.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}

type inputs struct {
	settings Settings
	metadata Metadata
}

func readInputs(h host.Host) (in inputs, err error) {
	if in.metadata, err = readMetadata(h); err != nil {
		return in, err
	}
	in.settings, err = settingsFile.Load(h)
	return in, err
}

func (in inputs) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%t %q %q", in.settings.Memory, in.settings.Command, in.metadata))
	return fmt.Sprintf("%x", sum[:8])
}
