package jujutest

import (
	"cmp"
	"slices"
	"strings"
)

// Event is what makes a charm run once. Set one of Hook and Action.
type Event struct {
	// Hook is a hook's name, such as config-changed or db-relation-joined.
	Hook string
	// RemoteUnit, or else RemoteApp, picks the relation of a relation hook if the endpoint has several.
	// RemoteUnit must be among the state's remote units, also when it joins or departs.
	RemoteUnit, RemoteApp string
	// Secret is the label or the ID of the secret that a secret hook is about, and Storage the ID for a storage
	// hook. Each may be left out if the state has only one.
	Secret, Storage string

	Action string
	Params Values
}

// Outcome is what one run of a charm has left.
type Outcome struct {
	// State can be given to the next [Run].
	State
	// Err is why the hook failed. Its writes to Juju have then been dropped.
	Err error
	// Action is set if the event was an action.
	Action *Action
	Logs   []LogEntry
	// Operations lists every tool call, command and change to a file.
	Operations []Operation
}

// Run runs a charm once on one unit, from a state, and returns the state that it leaves.
func Run(t T, charm Charm, state State, event Event) Outcome {
	t = orPanicking(t)
	t.Helper()
	u := state.build(t, charm)
	m := u.model
	views := slices.Clone(u.relations)
	defer m.close()
	var out Outcome
	m.BeforeOperation(func(op Operation) { out.Operations = append(out.Operations, op) })
	switch {
	case (event.Hook == "") == (event.Action == ""):
		t.Fatalf("cannot run the charm: the event must name either a hook or an action")
	case event.Hook != "":
		u.pending = event.hook(u)
		u.start(u.pending)
	default:
		out.Action = m.StartAction(u.name, event.Action, event.Params)
		if out.Action.Status == ActionPending {
			u.start(u.nextRequest())
		}
	}
	// Only the clock runs, so that no other hook follows.
	for end := m.loop.Now().Add(longestRun); u.hook != nil; {
		if !m.loop.FireNext(end) {
			t.Fatalf("%s is still running after %v", u.hook.name, longestRun)
		}
	}
	if len(m.history) > 0 {
		out.Err = m.history[0].Err
	}
	out.State = state.capture(u, views)
	out.Logs = u.logs
	return out
}

func (e Event) hook(u *Unit) *hook {
	t := u.model.t
	t.Helper()
	endpoint, kind, isRelation := strings.Cut(e.Hook, "-relation-")
	if !isRelation {
		return e.otherHook(u)
	}
	if !slices.Contains([]string{"created", "joined", "changed", "departed", "broken"}, kind) {
		t.Fatalf("cannot run %s: Juju has no such hook", e.Hook)
	}
	app := cmp.Or(appOf(e.RemoteUnit), e.RemoteApp)
	i := slices.IndexFunc(u.relations, func(v *relationView) bool {
		return v.local.endpoint == endpoint && (app == "" || v.remote.app.name == app)
	})
	if i < 0 {
		t.Fatalf("cannot run %s: the state has no such relation", e.Hook)
	}
	view := u.relations[i]
	_, member := view.members[e.RemoteUnit]
	if !member && (e.RemoteUnit != "" || kind == "joined" || kind == "departed") {
		t.Fatalf("cannot run %s: RemoteUnit %q is not among the relation's remote units", e.Hook, e.RemoteUnit)
	}
	switch kind {
	case "departed":
		if other := u.model.units[e.RemoteUnit]; u.life == Alive {
			other.life = Dying
		}
		return view.departed(e.RemoteUnit)
	case "broken":
		clear(view.members)
		view.relation.life = Dying
	}
	return view.hook(kind, e.RemoteUnit, nil)
}

// plainHooks are the hooks that concern no relation, secret or storage. The library's timer runs the last of them.
var plainHooks = []string{
	"install", "start", "config-changed", "update-status", "upgrade-charm", "leader-elected", "leader-settings-changed", "stop", "remove", "tick",
}

func (e Event) otherHook(u *Unit) *hook {
	t := u.model.t
	t.Helper()
	name, storageEvent, _ := strings.Cut(e.Hook, "-storage-")
	switch secretEvent, isSecret := strings.CutPrefix(e.Hook, "secret-"); {
	case storageEvent == "attached" || storageEvent == "detaching":
		found := slices.DeleteFunc(slices.Clone(u.storage), func(s *storageInstance) bool { return s.name != name || e.Storage != "" && s.id != e.Storage })
		if len(found) != 1 {
			t.Fatalf("cannot run %s: %d of the state's storage fit, and Event.Storage must pick one", e.Hook, len(found))
		}
		found[0].attached = storageEvent == "detaching"
		found[0].detaching = storageEvent == "detaching"
		return u.storageHook(found[0])
	case isSecret && slices.Contains([]string{"changed", "rotate", "expired", "remove"}, secretEvent):
		found := slices.DeleteFunc(slices.Clone(u.model.secrets), func(s *secret) bool {
			return e.Secret != "" && s.label != e.Secret && s.id != secretID(e.Secret) || secretEvent != "changed" && !s.managedBy(u)
		})
		if len(found) != 1 {
			t.Fatalf("cannot run %s: %d of the state's secrets fit, and Event.Secret must pick one; an application's needs State.Leader", e.Hook, len(found))
		}
		latest := found[0].latest().number
		return found[0].hook(secretEvent, found[0].label, map[string]int{"expired": latest, "remove": latest - 1}[secretEvent], nil)
	case !slices.Contains(plainHooks, e.Hook):
		t.Fatalf("cannot run %s: Juju has no such hook", e.Hook)
	}
	return &hook{name: e.Hook}
}
