package jujutest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// Life is how far the removal of a unit or a relation has come.
type Life string

// The stages of life.
const (
	Alive Life = "alive"
	Dying Life = "dying"
	Gone  Life = "gone"
)

// unknown is the kind of status that shows until a charm sets one.
const unknown juju.StatusKind = "unknown"

// LogEntry is one call of juju-log.
type LogEntry struct {
	Time    time.Time
	Level   string
	Message string
}

// Unit is a unit and its agent.
type Unit struct {
	model   *Model
	app     *application
	name    string
	machine *Machine
	// principal is set on a subordinate.
	principal *Unit
	life      Life
	// agentGone is set once the agent will never run a hook again.
	agentGone bool
	ready     bool

	charm    Charm
	revision int
	config   Values
	agentState

	relations []*relationView
	storage   []*storageInstance
	actions   []*Action
	execs     []*execRequest
	hook      *hookContext

	status      juju.Status
	statusSince time.Time
	state       map[string]string
	ports       portSet
	logs        []LogEntry
	killAt      int

	updateStatusTimer, retryTimer, reapTimer *loop.Event
	// lastLocked orders the units by when they last had the machine lock.
	lastLocked int
}

// agentState is what the agent knows of the hooks that it has run and still owes.
type agentState struct {
	installed, started, stopped, removed bool
	knowsItLeads                         bool
	configDue, upgradeDue                bool
	rebooted, updateStatusDue            bool
	// pending is a hook that failed or was cut short, and runs again before any other.
	pending    *hook
	failed     bool
	retryDue   bool
	retryDelay time.Duration
}

func (m *Model) newUnit(app *application, name string, machine *Machine) *Unit {
	u := &Unit{
		model: m, app: app, name: name, machine: machine, life: Alive,
		charm: app.charm, revision: app.revision,
		status: juju.Status{Kind: unknown}, statusSince: m.loop.Now(),
	}
	m.units[name] = u
	app.units = append(app.units, u)
	machine.units = append(machine.units, u)
	u.unpackCharm()
	for _, kind := range slices.Sorted(maps.Keys(app.spec().Storage)) {
		least, _ := app.spec().Storage[kind].Bounds()
		for range least {
			u.addStorage(kind)
		}
	}
	if app.leader == nil {
		app.elect(u)
	}
	u.loadConfig()
	u.scheduleUpdateStatus()
	return u
}

// Name returns the unit's name, such as db/0.
func (u *Unit) Name() string { return u.name }

// Machine returns the machine that the unit is or was on.
func (u *Unit) Machine() *Machine { return u.machine }

// Life reports whether the unit is being removed.
func (u *Unit) Life() Life { return u.life }

// IsLeader reports whether the unit leads its application.
func (u *Unit) IsLeader() bool { return u.app.leader == u }

// Status returns the status that the charm last set, or else one of the kind "unknown".
// See also [Unit.FailedHook].
func (u *Unit) Status() juju.Status { return u.status }

// FailedHook names the hook that has put the unit in error, or is empty.
func (u *Unit) FailedHook() string {
	if !u.failed {
		return ""
	}
	return u.pending.name
}

// RunningHook names the hook or action that is under way, or is empty.
func (u *Unit) RunningHook() string {
	if u.hook == nil {
		return ""
	}
	return u.hook.name
}

// State returns what the unit has stored with state-set.
func (u *Unit) State() juju.Bag { return maps.Clone(u.state) }

// OpenedPorts returns the open ranges, such as 80/tcp.
func (u *Unit) OpenedPorts() []string { return u.ports.list(false) }

// Logs returns what the unit has logged.
func (u *Unit) Logs() []LogEntry { return slices.Clone(u.logs) }

// CharmDir returns the folder that holds the unit's charm.
func (u *Unit) CharmDir() string { return u.agentDir() + "/charm" }

func (u *Unit) agentDir() string {
	return "/var/lib/juju/agents/unit-" + strings.Replace(u.name, "/", "-", 1)
}

// unpackCharm puts a stand-in for the charm's program on the disk, which differs with each revision.
func (u *Unit) unpackCharm() {
	program := fmt.Appendf(nil, "%s, revision %d\n", u.charm.spec.Name, u.revision)
	_ = u.machine.fs.MkdirAll(u.CharmDir(), 0o755)
	_ = afero.WriteFile(u.machine.fs, u.CharmDir()+"/dispatch", program, 0o755) // Memory does not fail.
	_ = afero.WriteFile(u.machine.fs, u.CharmDir()+"/metadata.yaml", u.charm.spec.Metadata, 0o644)
}

func (u *Unit) agentRuns() bool { return !u.agentGone && u.machine.on }

// wake asks the agent to look for work.
func (u *Unit) wake() {
	if !u.ready && u.agentRuns() {
		u.ready = true
		u.model.ready = append(u.model.ready, u)
	}
}

func (u *Unit) loadConfig() {
	if config := Values(u.charm.spec.Settings(u.app.config)); !reflect.DeepEqual(config, u.config) {
		u.config = config
		u.configDue = true
		u.wake()
	}
}

func (u *Unit) scheduleUpdateStatus() {
	m := u.model
	interval := m.options.UpdateStatus
	if interval < 0 {
		return
	}
	if m.random != nil {
		interval = interval / 100 * time.Duration(80+m.pick(41))
	}
	u.updateStatusTimer = m.loop.After(interval, func() {
		u.updateStatusDue = true
		u.wake()
		u.scheduleUpdateStatus()
	})
}
