package juju

import "strings"

// trigger is the hook or action that started a run. The timer's runs count as the hook [tickHook].
type trigger struct {
	// Exactly one of hook and action is set.
	hook, action string

	relationID, remoteUnit, departingUnit string
}

// tickHook is the hook name under which the timer runs the charm.
const tickHook = "tick"

func readTrigger(getenv func(string) string) trigger {
	t := trigger{
		relationID:    getenv("JUJU_RELATION_ID"),
		remoteUnit:    getenv("JUJU_REMOTE_UNIT"),
		departingUnit: getenv("JUJU_DEPARTING_UNIT"),
	}
	folder, name, _ := strings.Cut(getenv("JUJU_DISPATCH_PATH"), "/")
	switch {
	case folder == "actions":
		t.action = name
	case name != "":
		t.hook = name
	default:
		// Someone ran `juju exec -- ./dispatch`.
		t.hook = tickHook
	}
	return t
}

func (t trigger) isRelation(event string) bool {
	return strings.HasSuffix(t.hook, "-relation-"+event)
}

// provesDying reports whether Juju runs this hook only on a unit that is being removed.
func (t trigger) provesDying(self string) bool {
	return t.endsTeardown() || t.departingUnit == self
}

func (t trigger) endsTeardown() bool { return t.hook == "stop" || t.hook == "remove" }

// mayBeTeardown reports whether Juju runs this hook both on a unit that stays and as a dying unit's first.
func (t trigger) mayBeTeardown() bool {
	return t.isRelation("broken") || strings.HasSuffix(t.hook, "-storage-detaching")
}

// aboutAnotherUnit reports whether this is one of the hooks that come once for each related unit.
func (t trigger) aboutAnotherUnit(self string) bool {
	return t.remoteUnit != "" && t.remoteUnit != self && t.departingUnit != self &&
		(t.isRelation("joined") || t.isRelation("changed") || t.isRelation("departed"))
}

// mayPrecedeStart reports whether Juju runs this hook between a new unit's install and start.
func (t trigger) mayPrecedeStart() bool {
	return t.isRelation("created") || t.hook == "config-changed" || strings.HasPrefix(t.hook, "leader-")
}
