package jujutest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// RunKind is why a charm ran.
type RunKind string

// The kinds of run.
const (
	ForHook   RunKind = "hook"
	ForAction RunKind = "action"
	// ForExec is a command from juju-exec, such as a timer's.
	ForExec RunKind = "exec"
)

// HookRun records one run of a charm.
type HookRun struct {
	Unit string
	// Name is the hook's or the action's. For juju-exec it is the last part of JUJU_DISPATCH_PATH.
	Name       string
	Kind       RunKind
	RemoteUnit string
	Start, End time.Time
	// Operations counts tool calls, commands and changes to files.
	Operations int
	ToolCalls  int
	// Err is why the run failed. It is [ErrKilled] for one that was cut short.
	Err error
}

// String returns a line for a test's log.
func (r HookRun) String() string {
	text := strings.TrimSpace(r.Start.Format(time.TimeOnly) + " " + r.Unit + " " + r.Name + " " + r.RemoteUnit)
	if r.Err != nil {
		return fmt.Sprintf("%s: %v", text, r.Err)
	}
	return text
}

// History returns every run that has ended, in order. The caller must not change it.
func (m *Model) History() []HookRun { return slices.Clip(m.history) }

// Failures returns the runs in which the charm or its commit failed. It leaves out killed ones.
func (m *Model) Failures() []HookRun {
	var failures []HookRun
	for _, run := range m.history {
		if run.Err != nil && !errors.Is(run.Err, ErrKilled) {
			failures = append(failures, run)
		}
	}
	return failures
}

// ToolCalls returns how often each hook tool has been called.
func (m *Model) ToolCalls() map[string]int { return maps.Clone(m.toolCalls) }

// Hooks returns the names of the unit's runs, in order.
func (u *Unit) Hooks() []string {
	var names []string
	for _, run := range u.model.history {
		if run.Unit == u.name {
			names = append(names, run.Name)
		}
	}
	return names
}
