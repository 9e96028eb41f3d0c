package jujutest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// T is the part of [testing.TB] that a model needs to report misuse and to clean up.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Version is a major version of Juju.
type Version int

const (
	// Juju4 tells other units of a departure only once the unit has run relation-broken. It does not
	// wait for stop and remove. Removed peers and force-removed units linger in relation-list, and a
	// removed secret can be read for ten more seconds.
	Juju4 Version = 4
	// Juju3 tells other units of a departure as soon as the unit is dying.
	Juju3 Version = 3
)

// Options shape a model. The zero value is a Juju 4 model whose hooks take no time.
type Options struct {
	Juju Version
	// Seed, if not zero, shuffles what Juju leaves to chance: which unit runs next, the order of
	// relations, and the timing of update-status and of removals. One seed always gives one run.
	Seed uint64
	// Start is what the clock first shows. The default is midnight UTC on 1 January 2030.
	Start time.Time
	// HookCost is the simulated time that each run of a charm takes, holding the machine lock.
	HookCost time.Duration
	// UpdateStatus is the interval of that hook: five minutes by default, and never if negative.
	UpdateStatus time.Duration
	// KeepMachines leaves a machine running after its last unit has gone. Otherwise it is destroyed.
	KeepMachines bool
	// Provision prepares each new machine with files, programs and services.
	Provision func(*Machine)
}

const (
	modelName = "test"
	modelUUID = "8d0c6f1e-52a7-4b39-9c44-7e1f3a6b2d50"
)

// Model is a simulated Juju model. Its methods change the model as the juju command does, and no
// hook runs until [Model.Settle], [Model.Advance] or [Model.Step]. What Juju would refuse fails the
// test. A model belongs to one goroutine.
type Model struct {
	t       T
	options Options
	loop    *loop.Loop
	random  *rand.Rand // nil without a seed

	machines  []*Machine
	apps      map[string]*application
	units     map[string]*Unit // removed ones too
	relations []*Relation      // by id, removed ones too
	secrets   []*secret
	serials   map[string]int

	ready   []*Unit // those that may have something to do
	running []*hookContext

	history         []HookRun
	toolCalls       map[string]int
	beforeOperation func(Operation)
	goalStateError  string
}

// New returns an empty model. With a nil t, as in an example, misuse panics.
func New(t T, options Options) *Model {
	t = orPanicking(t)
	options.Juju = cmp.Or(options.Juju, Juju4)
	options.UpdateStatus = cmp.Or(options.UpdateStatus, 5*time.Minute)
	if options.Start.IsZero() {
		options.Start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	m := &Model{
		t:         t,
		options:   options,
		loop:      loop.New(options.Start),
		apps:      map[string]*application{},
		units:     map[string]*Unit{},
		serials:   map[string]int{},
		toolCalls: map[string]int{},
	}
	if options.Seed != 0 {
		m.random = rand.New(rand.NewPCG(options.Seed, 0)) //nolint:gosec // A run must be repeatable.
	}
	m.loop.OnPanic = func(stack []byte) { t.Logf("panic on a simulated machine:\n%s", stack) }
	t.Cleanup(m.close)
	return m
}

func (m *Model) close() {
	m.beforeOperation = nil
	for _, machine := range m.machines {
		machine.killProcesses()
	}
	m.loop.Close()
}

// Unit returns a unit, even one that has been removed.
func (m *Model) Unit(name string) *Unit {
	unit := m.units[name]
	if unit == nil {
		m.t.Helper()
		m.t.Fatalf("unit %q not found", name)
	}
	return unit
}

// Units returns the units of an application that are alive or dying, oldest first.
func (m *Model) Units(app string) []*Unit {
	if a := m.apps[app]; a != nil {
		return slices.Clone(a.units)
	}
	return nil
}

// Applications returns the names of the applications that are alive or dying, sorted.
func (m *Model) Applications() []string { return slices.Sorted(maps.Keys(m.apps)) }

// FailGoalState makes goal-state fail with message, until it is called with an empty one.
func (m *Model) FailGoalState(message string) { m.goalStateError = message }

func (m *Model) app(name string) *application {
	app := m.apps[name]
	if app == nil {
		m.t.Helper()
		m.t.Fatalf("application %q not found", name)
	}
	return app
}

// serial counts from zero, separately for each kind.
func (m *Model) serial(kind string) int {
	m.serials[kind]++
	return m.serials[kind] - 1
}

// pick chooses one of n. Without a seed it is the first.
func (m *Model) pick(n int) int {
	if m.random == nil || n < 2 {
		return 0
	}
	return m.random.IntN(n)
}

func orPanicking(t T) T {
	if t == nil {
		return panicking{}
	}
	return t
}

type panicking struct{}

func (panicking) Helper()                           {}
func (panicking) Logf(string, ...any)               {}
func (panicking) Cleanup(func())                    {}
func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
