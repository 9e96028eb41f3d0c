package jujutest

import "time"

const (
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
)

// hook is one thing that an agent runs: a hook, an action, or a command from juju-exec.
type hook struct {
	name   string
	action *Action
	exec   *execRequest

	view                  *relationView
	remoteUnit, departing string
	// env holds the variables of a storage or secret hook.
	env map[string]string
	// done records a hook's success with the agent.
	done func()
}

// act starts the agent's next hook, and reports whether it had one.
func (u *Unit) act() bool {
	if !u.agentRuns() || u.hook != nil {
		return false
	}
	if u.machine.lockedBy != nil || u.machine.serveLockWaiter() {
		return false // It is woken when the lock is free.
	}
	if u.yieldsLock() {
		u.wake()
		return false
	}
	if h := u.nextHook(); h != nil {
		u.lastLocked = u.model.serial("turn") + 1
		u.start(h)
		return true
	}
	if u.removed {
		u.remove()
		return true
	}
	return false
}

// nextHook returns what the agent runs next, or nil. The cases are in Juju's order of priority.
func (u *Unit) nextHook() *hook {
	settled := u.pending == nil
	if settled && u.rebooted && u.started && u.life == Alive {
		return &hook{name: "start", done: func() { u.rebooted = false }}
	}
	if settled && u.upgradeDue {
		return &hook{name: "upgrade-charm", done: func() {
			u.upgradeDue = false
			u.configDue = true
		}}
	}
	if settled && u.installed && u.life == Alive {
		if h := u.nextAnnouncement(); h != nil {
			return h
		}
	}
	if settled && u.installed && u.life == Alive && u.revision != u.app.revision {
		dropped := u.dropWaitingCommands()
		if dropped {
			u.upgrade()
			return u.nextHook()
		}
	}
	if h := u.nextRequest(); h != nil {
		return h
	}
	if !settled {
		if u.failed && !u.retryDue {
			return nil
		}
		return u.pending
	}
	if h := u.nextStorageHook(); h != nil {
		return h
	}
	if u.life != Alive {
		return u.nextTeardownHook()
	}
	return u.nextRoutineHook()
}

// nextAnnouncement returns the hooks that outrank even actions.
func (u *Unit) nextAnnouncement() *hook {
	u.enterRelations()
	for _, view := range u.relations {
		if !view.created && view.relation.life == Alive {
			return view.hook("created", "", func() { view.created = true })
		}
	}
	if u.IsLeader() && !u.knowsItLeads {
		return &hook{name: "leader-elected", done: func() { u.knowsItLeads = u.IsLeader() }}
	}
	return u.nextSecretHook()
}

func (u *Unit) nextRequest() *hook {
	if len(u.actions) > 0 && (u.installed || u.failed) {
		action := u.actions[0]
		u.actions = u.actions[1:]
		return &hook{name: action.name, action: action}
	}
	if len(u.execs) > 0 {
		request := u.execs[0]
		u.execs = u.execs[1:]
		return &hook{name: request.name(), exec: request}
	}
	return nil
}

func (u *Unit) nextTeardownHook() *hook {
	if h := u.nextRelationHook(); h != nil {
		return h
	}
	switch {
	case u.started && !u.stopped:
		return &hook{name: "stop", done: func() { u.stopped = true }}
	case u.installed && !u.removed:
		return &hook{name: "remove", done: func() { u.removed = true }}
	}
	u.removed = true
	return nil
}

func (u *Unit) nextRoutineHook() *hook {
	switch {
	case !u.installed:
		return &hook{name: "install", done: func() { u.installed = true }}
	case u.revision != u.app.revision:
		u.upgrade()
		return u.nextHook()
	case u.configDue:
		u.configDue = false // A change during the hook asks for another.
		return &hook{name: "config-changed"}
	case !u.started:
		return &hook{name: "start", done: func() {
			u.started = true
			u.rebooted = false
		}}
	}
	if h := u.nextRelationHook(); h != nil {
		return h
	}
	if u.updateStatusDue {
		return &hook{name: "update-status", done: func() { u.updateStatusDue = false }}
	}
	return nil
}

// nextRelationHook takes relations in any order, and peers last.
func (u *Unit) nextRelationHook() *hook {
	first := u.model.pick(len(u.relations))
	for _, peers := range []bool{false, true} {
		for i := range u.relations {
			view := u.relations[(first+i)%len(u.relations)]
			if view.relation.isPeer() != peers {
				continue
			}
			if h := view.nextHook(); h != nil {
				return h
			}
		}
	}
	return nil
}

func (u *Unit) upgrade() {
	u.charm = u.app.charm
	u.revision = u.app.revision
	u.upgradeDue = true
	u.unpackCharm()
	u.loadConfig()
	u.restartAgent()
}

func (u *Unit) restartAgent() {
	for _, view := range u.relations {
		clear(view.cache)
		view.rewatch()
	}
	u.wake()
}

func (u *Unit) hookSucceeded(h *hook) {
	u.retryTimer.Cancel()
	u.pending = nil
	u.failed = false
	u.retryDue = false
	u.retryDelay = 0
	if h.done != nil {
		h.done()
	}
}

func (u *Unit) hookFailed(h *hook) {
	u.pending = h
	u.failed = true
	u.retryDue = false
	u.retryDelay = min(max(2*u.retryDelay, firstRetry), lastRetry)
	u.retryTimer.Cancel()
	u.retryTimer = u.model.loop.After(u.retryDelay, func() {
		u.retryDue = true
		u.wake()
	})
	for _, view := range u.relations {
		view.relation.reap()
	}
}

// SkipFailedHook marks a unit's failed hook as done without running it, as juju resolved
// --no-retry does.
func (m *Model) SkipFailedHook(unit string) {
	m.t.Helper()
	u := m.Unit(unit)
	if !u.failed || u.hook != nil {
		m.t.Fatalf("cannot resolve %s: it is not in an error state", unit)
	}
	u.hookSucceeded(u.pending)
	u.wake()
}
