package jujutest

import (
	"cmp"
	"fmt"
	"slices"
)

// Principal returns the unit that this one is subordinate to, or nil.
func (u *Unit) Principal() *Unit { return u.principal }

func (r *Relation) hasContainerScope() bool {
	return slices.ContainsFunc(r.ends, func(end *relationEnd) bool {
		endpoint, _ := end.app.spec().Endpoint(end.endpoint)
		return endpoint.Scope == "container"
	})
}

// mayEnter keeps a subordinate out of its application's relations to other principals.
func (u *Unit) mayEnter(r *Relation) bool {
	other := r.opposite(u.app.name).app
	return u.principal == nil || !r.hasContainerScope() || other == u.principal.app || other.spec().Subordinate
}

// sees reports whether the agent is told of a remote unit. Juju 4 ignores a container's bounds.
func (v *relationView) sees(name string) bool {
	m := v.unit.model
	if !v.remote.visible[name] || m.options.Juju == Juju4 || !v.relation.hasContainerScope() {
		return v.remote.visible[name]
	}
	other := m.units[name]
	return cmp.Or(other.principal, other) == cmp.Or(v.unit.principal, v.unit)
}

// addSubordinate gives a principal that has entered a relation its unit of the application on the other side.
func (u *Unit) addSubordinate(r *Relation) {
	m := u.model
	app := r.opposite(u.app.name).app
	if u.app.spec().Subordinate || !app.spec().Subordinate || !r.hasContainerScope() {
		return
	}
	if slices.ContainsFunc(app.units, func(other *Unit) bool { return other.principal == u }) {
		return
	}
	number := m.serial("unit " + app.name)
	subordinate := m.newUnit(app, fmt.Sprintf("%s/%d", app.name, number), u.machine)
	subordinate.principal = u
}

// dropSubordinates removes each subordinate whose principal is going, or is no longer related.
func (m *Machine) dropSubordinates() {
	for _, u := range slices.Clone(m.units) {
		keeps := func(r *Relation) bool {
			return r.life == Alive && r.hasContainerScope() && r.opposite(u.app.name).app == u.principal.app
		}
		if u.principal != nil && (u.principal.life != Alive || !slices.ContainsFunc(u.app.relations, keeps)) {
			u.destroy()
		}
	}
}
