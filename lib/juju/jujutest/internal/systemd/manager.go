// Package systemd simulates as much of systemd as charms commonly use.
//
// A oneshot service runs its ExecStart. Any other service is only a state, with hooks for the test.
package systemd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// Hooks are called as a service starts, reloads and stops.
type Hooks struct {
	Start, Reload func(ctx context.Context) error
	Stop          func()
}

const (
	inactive   = "inactive"
	activating = "activating"
	active     = "active"
	failed     = "failed"
)

type unit struct {
	name  string
	hooks *Hooks
	// file is the unit file as last loaded, or nil.
	file    unitFile
	state   string
	enabled bool
	pid     int

	// A oneshot service's job.
	queued  bool
	process *loop.Process
	waiters []*loop.Process

	activeAt, inactiveAt time.Time
	alarm                *loop.Event
	// fired is when a timer last started its service.
	fired time.Time
}

// Manager is the systemd of one machine.
type Manager struct {
	loop     *loop.Loop
	fs       afero.Fs
	runner   host.Runner
	spawn    func(*loop.Process, func(context.Context))
	units    map[string]*unit
	bootedAt time.Time
	lastPID  int
}

// New returns a manager that runs programs with runner, in processes that spawn starts.
func New(l *loop.Loop, fs afero.Fs, runner host.Runner, spawn func(*loop.Process, func(context.Context))) *Manager {
	return &Manager{loop: l, fs: fs, runner: runner, spawn: spawn, units: map[string]*unit{}, bootedAt: l.Now(), lastPID: 100}
}

// Add installs a service that needs no unit file.
func (m *Manager) Add(name string, hooks Hooks) { m.unit(name).hooks = &hooks }

// IsActive reports whether a unit is running.
func (m *Manager) IsActive(name string) bool { return m.unit(name).state == active }

// Halt stops everything at once, as a power cut does.
func (m *Manager) Halt() {
	for _, u := range m.sorted() {
		m.stop(u)
		u.state = inactive
		u.file = nil
		u.activeAt = time.Time{}
		u.inactiveAt = time.Time{}
	}
}

// Boot starts the enabled units.
func (m *Manager) Boot() {
	m.bootedAt = m.loop.Now()
	for _, u := range m.sorted() {
		if u.enabled && m.load(u) {
			m.spawn(m.loop.NewProcess(), func(ctx context.Context) { _ = m.start(ctx, u) })
		}
	}
}

func (m *Manager) sorted() []*unit {
	return slices.SortedFunc(maps.Values(m.units), func(a, b *unit) int { return strings.Compare(a.name, b.name) })
}

func (m *Manager) unit(name string) *unit {
	if !strings.HasSuffix(name, ".timer") && !strings.HasSuffix(name, ".service") {
		name += ".service"
	}
	if m.units[name] == nil {
		m.units[name] = &unit{name: name, state: inactive}
	}
	return m.units[name]
}

// load reports whether a unit exists. Like systemd, it keeps the old file of a unit that is in use
// until the next daemon-reload.
func (m *Manager) load(u *unit) bool {
	if u.file == nil || !m.inUse(u) {
		u.file = readUnitFile(m.fs, u.name)
	}
	return u.file != nil || u.hooks != nil
}

func (m *Manager) inUse(u *unit) bool {
	if u.enabled || u.state != inactive {
		return true
	}
	timer := m.units[strings.TrimSuffix(u.name, ".service")+".timer"]
	return timer != nil && timer.state == active
}

func (u *unit) isTimer() bool { return strings.HasSuffix(u.name, ".timer") }

func (m *Manager) start(ctx context.Context, u *unit) error {
	if u.state == active || u.state == activating || !u.file.conditionHolds(m.fs) {
		return nil
	}
	switch {
	case u.isTimer():
		u.state = active
		u.activeAt = m.loop.Now()
		u.fired = time.Time{}
		m.arm(u)
	case u.file.value("Type") == "oneshot":
		u.queued = true
		m.loop.After(0, m.runJobs)
	default:
		if u.hooks != nil && u.hooks.Start != nil {
			if err := u.hooks.Start(ctx); err != nil {
				u.state = failed
				return fmt.Errorf("Job for %s failed: %w", u.name, err) //nolint:staticcheck // systemd's words.
			}
		}
		m.lastPID++
		u.state = active
		u.pid = m.lastPID
	}
	return nil
}

func (m *Manager) stop(u *unit) {
	u.alarm.Cancel()
	u.queued = false
	if u.process != nil {
		u.process.Kill()
	}
	wasActive := u.state == active
	if u.state != failed {
		u.state = inactive
		u.pid = 0
	}
	if wasActive && u.hooks != nil && u.hooks.Stop != nil {
		u.hooks.Stop()
	}
}

// runJobs starts the queued oneshot services that are not ordered after a busy one.
func (m *Manager) runJobs() {
	for _, u := range m.sorted() {
		busy := func(name string) bool { return m.units[name] != nil && m.units[name].busy() }
		if !u.queued || u.process != nil || slices.ContainsFunc(strings.Fields(u.file.value("After")), busy) {
			continue
		}
		u.queued = false
		u.state = activating
		u.activeAt = m.loop.Now()
		u.process = m.loop.NewProcess()
		m.spawn(u.process, func(ctx context.Context) { m.finish(u, m.execute(ctx, u.file["ExecStart"])) })
	}
}

func (u *unit) busy() bool { return u.queued || u.process != nil }

func (m *Manager) execute(ctx context.Context, lines []string) (succeeded bool) {
	for _, line := range lines {
		words, err := shellquote.Split(strings.TrimPrefix(line, "-"))
		if err != nil {
			return false
		}
		if len(words) == 0 {
			continue
		}
		out, err := m.runner.Run(ctx, host.Command{Name: words[0], Args: words[1:]})
		if (err != nil || out.ExitCode != 0) && line[0] != '-' {
			return false
		}
	}
	return true
}

func (m *Manager) finish(u *unit, succeeded bool) {
	u.state = inactive
	u.inactiveAt = m.loop.Now()
	u.process = nil
	if !succeeded {
		u.state = failed
	}
	for _, waiter := range u.waiters {
		waiter.Wake()
	}
	u.waiters = nil
	for _, other := range m.sorted() {
		if other.isTimer() && other.state == active && m.target(other) == u {
			m.arm(other)
		}
		if other.queued {
			m.loop.After(0, m.runJobs)
		}
	}
}

// await waits for a oneshot service's job, as systemctl does without --no-block.
func (m *Manager) await(u *unit) error {
	if !u.busy() {
		return nil
	}
	process := m.loop.Current()
	u.waiters = append(u.waiters, process)
	defer func() { u.waiters = slices.DeleteFunc(u.waiters, func(p *loop.Process) bool { return p == process }) }()
	return process.Await(func() bool { return !u.busy() })
}
