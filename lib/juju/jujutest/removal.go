package jujutest

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

const (
	// removalInterval is how often Juju 4 looks for dying units that nothing holds.
	removalInterval = 10 * time.Second
	// forceGrace is how long a force-removed unit shows as dying.
	forceGrace = time.Minute
)

// RemoveUnit makes a unit dying. It goes once it has run its last hooks.
func (m *Model) RemoveUnit(unit string) {
	m.t.Helper()
	m.Unit(unit).destroy()
}

// ForceRemoveUnit removes a unit without any further hook, and kills the one under way.
// It shows as dying for a minute.
func (m *Model) ForceRemoveUnit(unit string) {
	m.t.Helper()
	u := m.Unit(unit)
	if u.life == Gone || u.agentGone {
		return
	}
	u.freeze()
	u.destroy()
	u.reapTimer.Cancel()
	u.reapTimer = m.loop.After(forceGrace, func() {
		for _, view := range u.relations {
			if m.options.Juju == Juju4 {
				view.linger()
				delete(view.relation.bags, u.name)
			}
		}
		u.remove()
	})
}

// ForceRemoveMachine destroys a machine at once, and force-removes its units.
func (m *Model) ForceRemoveMachine(machine *Machine) {
	machine.removed = true
	machine.PowerOff()
	for _, unit := range slices.Clone(machine.units) {
		m.ForceRemoveUnit(unit.name)
	}
}

// RemoveRelation makes the relation between two ends dying. It goes once every unit has left it.
func (m *Model) RemoveRelation(a, b string) {
	m.t.Helper()
	r := m.Relation(a, b)
	if r == nil {
		m.t.Fatalf("cannot remove the relation of %s and %s: there is none", a, b)
	}
	r.destroy()
}

// ForceRemoveRelation deletes the relation between two ends at once. Its units still run their last
// hooks for it.
func (m *Model) ForceRemoveRelation(a, b string) {
	m.t.Helper()
	m.RemoveRelation(a, b)
	if r := m.Relation(a, b); r != nil {
		r.forced = true
		r.reap()
	}
}

// RemoveApplication makes an application, its relations and its units dying.
func (m *Model) RemoveApplication(app string) {
	m.t.Helper()
	a := m.app(app)
	a.dying = true
	for _, r := range slices.Clone(a.relations) {
		r.destroy()
	}
	for _, unit := range slices.Clone(a.units) {
		unit.destroy()
	}
	// A peer relation may now be held only by a unit that Juju 4 does not wait for.
	for _, r := range slices.Clone(a.relations) {
		r.reap()
	}
	m.reapApplication(a)
}

// Destroy removes every application, as juju destroy-model does.
func (m *Model) Destroy() {
	for _, app := range m.Applications() {
		if m.apps[app] != nil {
			m.RemoveApplication(app)
		}
	}
}

// DeliverLostDepartures delivers the relation-departed hooks that Juju 4 has lost. Otherwise a unit gets them
// only when it is refreshed or its machine boots.
func (m *Model) DeliverLostDepartures() {
	for _, r := range m.relations {
		for _, end := range r.ends {
			for _, view := range end.views {
				view.rewatch()
			}
		}
	}
}

func (u *Unit) destroy() {
	if u.life != Alive {
		return
	}
	u.life = Dying
	if u.model.options.Juju == Juju3 {
		for _, view := range u.relations {
			view.hide()
		}
	}
	u.machine.dropSubordinates()
	u.scheduleReaping()
	u.wake()
}

// scheduleReaping is Juju 4's removal job, which ends a dying unit that is in no relation and has no
// storage, whatever hook it is running.
func (u *Unit) scheduleReaping() {
	m := u.model
	if m.options.Juju != Juju4 || u.life != Dying || u.reapTimer != nil || len(u.storage) > 0 {
		return
	}
	if slices.ContainsFunc(u.relations, func(v *relationView) bool { return v.relation.life != Gone }) {
		return
	}
	u.reapTimer = m.loop.After(removalInterval-removalInterval/4*time.Duration(m.pick(5)), u.remove)
}

// freeze stops the agent for good.
func (u *Unit) freeze() {
	u.agentGone = true
	u.updateStatusTimer.Cancel()
	u.retryTimer.Cancel()
	if u.hook != nil {
		u.hook.process.Kill()
	}
	u.dropExecs()
	for _, action := range u.actions {
		action.Status = ActionFailed
		action.Message = "unit removed"
	}
	u.actions = nil
}

func (u *Unit) remove() {
	if u.life == Gone {
		return
	}
	m := u.model
	u.life = Gone
	u.freeze()
	u.reapTimer.Cancel()
	for _, view := range slices.Clone(u.relations) {
		if m.options.Juju == Juju4 && view.relation.isPeer() {
			view.linger()
		}
		view.leave()
	}
	is := func(other *Unit) bool { return other == u }
	u.app.units = slices.DeleteFunc(u.app.units, is)
	u.machine.units = slices.DeleteFunc(u.machine.units, is)
	_ = u.machine.fs.RemoveAll(u.agentDir())
	if len(u.machine.units) == 0 && !m.options.KeepMachines {
		m.ForceRemoveMachine(u.machine)
	}
	m.forgetSecretsOf(u.name)
	m.electIfVacant(u.app)
	m.reapApplication(u.app)
}

func (r *Relation) destroy() {
	if r.life != Alive {
		return
	}
	r.life = Dying
	for _, end := range r.ends {
		end.app.wakeUnits()
		for _, u := range slices.Clone(end.app.units) {
			if u.principal != nil {
				u.machine.dropSubordinates()
			}
		}
	}
	r.reap()
}

// reap deletes a dying relation once nobody holds it.
func (r *Relation) reap() {
	if r.life != Dying || !r.forced && r.held() {
		return
	}
	r.life = Gone
	r.model.revokeGrantsOf(r)
	for _, end := range r.ends {
		end.app.relations = slices.DeleteFunc(end.app.relations, func(other *Relation) bool { return other == r })
		for _, view := range end.views {
			view.unit.scheduleReaping()
		}
		r.model.reapApplication(end.app)
	}
}

// held reports whether any unit is in the relation's scope. Juju 4 does not wait for a last unit that
// is dying and
// blocked. A failed hook does not count, since Juju keeps that in the agent's status and not the workload's.
func (r *Relation) held() bool {
	var last *Unit
	for _, end := range r.ends {
		for _, view := range end.views {
			if last != nil {
				return true
			}
			last = view.unit
		}
	}
	if last == nil {
		return false
	}
	stuck := last.life == Dying && last.status.Kind == juju.StatusBlocked
	return r.model.options.Juju != Juju4 || !stuck
}

func (m *Model) reapApplication(a *application) {
	if a.dying && len(a.units) == 0 && len(a.relations) == 0 && m.apps[a.name] == a {
		delete(m.apps, a.name)
		m.forgetSecretsOf(a.name)
	}
}
