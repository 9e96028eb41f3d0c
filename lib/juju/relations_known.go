package juju

import "strings"

// KnowsAllRelations reports whether [Unit.Relations] lists every relation that the application has. A new unit
// sees none as it installs, and then hears of them in hooks that Juju runs ahead of all others.
//
// It tells a peer relation that is still to come from one that never will: on Juju 4, a refresh does not
// make a peer relation that the earlier charm lacked.
func (u *Unit) KnowsAllRelations() bool {
	return u.trigger.hook != "install" && !u.trigger.isRelation("created") && !strings.HasSuffix(u.trigger.hook, "-storage-attached")
}
