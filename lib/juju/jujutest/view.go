package jujutest

import (
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/lib/juju"
)

// relationView is a relation as one unit's agent knows it.
type relationView struct {
	unit          *Unit
	relation      *Relation
	local, remote *relationEnd
	// id is the form that hook tools print, such as db:3.
	id      string
	created bool
	// members maps each unit that has joined to the version of its databag that a hook has reported.
	members    map[string]int
	appVersion int
	// changedDue is a unit that has joined and is owed its first relation-changed.
	changedDue string
	// unsettled holds the remote units that may be owed a hook.
	unsettled map[string]bool
	// lingering holds the members that have gone without the agent being told.
	lingering map[string]bool
	// cache keeps members' databags from one hook to the next.
	cache map[string]*bag
}

func (u *Unit) view(id int) *relationView {
	for _, view := range u.relations {
		if view.relation.id == id {
			return view
		}
	}
	return nil
}

func (u *Unit) enterRelations() {
	for _, r := range u.app.relations {
		if r.life == Alive && u.view(r.id) == nil && u.mayEnter(r) {
			u.enter(r)
			u.addSubordinate(r)
		}
	}
}

func (u *Unit) enter(r *Relation) *relationView {
	local := r.endOf(u.app)
	view := &relationView{
		unit: u, relation: r, local: local, remote: r.opposite(u.app.name),
		id:      local.endpoint + ":" + strconv.Itoa(r.id),
		members: map[string]int{}, unsettled: map[string]bool{}, lingering: map[string]bool{}, cache: map[string]*bag{},
	}
	for name := range view.remote.visible {
		view.unsettled[name] = true
	}
	u.relations = append(u.relations, view)
	local.views = append(local.views, view)
	local.visible[u.name] = true
	address := u.machine.address
	r.bags[u.name] = &bag{data: juju.Bag{"private-address": address, "ingress-address": address, "egress-subnets": address + "/32"}}
	r.notify(u.name)
	return view
}

// hide makes the other end see the unit depart.
func (v *relationView) hide() {
	delete(v.local.visible, v.unit.name)
	v.relation.notify(v.unit.name)
}

// linger keeps the unit in the relation-list of the units that have seen it join.
func (v *relationView) linger() {
	for _, watcher := range v.remote.views {
		if _, joined := watcher.members[v.unit.name]; joined {
			watcher.lingering[v.unit.name] = true
		}
	}
}

func (v *relationView) leave() {
	is := func(other *relationView) bool { return other == v }
	v.unit.relations = slices.DeleteFunc(v.unit.relations, is)
	v.local.views = slices.DeleteFunc(v.local.views, is)
	v.hide()
	v.relation.reap()
	v.unit.scheduleReaping()
}

// rewatch notices the units that have gone, as Juju's watcher does when it restarts.
func (v *relationView) rewatch() {
	for name := range v.lingering {
		v.unsettled[name] = true
	}
	clear(v.lingering)
	v.unit.wake()
}

func (v *relationView) ending() bool { return v.unit.life != Alive || v.relation.life != Alive }

// nextHook follows the agent's order: the changed that is owed after a joined, departed, broken,
// the application's changed, joined, a unit's changed.
func (v *relationView) nextHook() *hook {
	if v.changedDue != "" {
		return v.changed(v.changedDue)
	}
	if v.ending() {
		first := ""
		for name := range v.members {
			first = earlier(first, name)
		}
		switch {
		case first != "":
			return v.departed(first)
		case v.relation.isPeer() && v.relation.model.options.Juju == Juju4:
			return nil
		}
		return v.hook("broken", "", v.leave)
	}
	departed, joined, changed := v.nextEvents()
	switch version := v.version(v.remote.app.name); {
	case departed != "":
		return v.departed(departed)
	case version != v.appVersion:
		return v.hook("changed", "", func() { v.appVersion = version })
	case joined != "":
		return v.hook("joined", joined, func() {
			v.members[joined] = 0
			v.changedDue = joined
		})
	case changed != "":
		return v.changed(changed)
	}
	return nil
}

// nextEvents returns, for each of the three hooks, the first remote unit that is owed it.
func (v *relationView) nextEvents() (departed, joined, changed string) {
	for name := range v.unsettled {
		seen, member := v.members[name]
		switch present := v.sees(name); {
		case member && !present && !v.lingering[name]:
			departed = earlier(departed, name)
		case present && !member:
			joined = earlier(joined, name)
		case present && seen != v.version(name):
			changed = earlier(changed, name)
		default:
			delete(v.unsettled, name)
		}
	}
	return departed, joined, changed
}

func (v *relationView) version(owner string) int {
	if b := v.relation.bags[owner]; b != nil {
		return b.version
	}
	return 0
}

func (v *relationView) changed(unit string) *hook {
	version := v.version(unit)
	return v.hook("changed", unit, func() {
		v.members[unit] = version
		v.changedDue = ""
		v.unsettled[unit] = true
	})
}

func (v *relationView) departed(unit string) *hook {
	h := v.hook("departed", unit, func() {
		delete(v.members, unit)
		delete(v.cache, unit)
	})
	h.departing = unit
	if v.unit.life != Alive {
		h.departing = v.unit.name
	}
	return h
}

func (v *relationView) hook(event, remoteUnit string, done func()) *hook {
	return &hook{name: v.local.endpoint + "-relation-" + event, view: v, remoteUnit: remoteUnit, done: done}
}

func earlier(a, b string) string {
	if a == "" {
		return b
	}
	return min(a, b)
}
