package jujutest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var errPermission = errors.New("permission denied")

// relation returns the relation that -r names, or else the hook's own.
func (c *hookContext) relation(call *toolCall) (*relationView, error) {
	text := cmp.Or(call.flag("r"), call.flag("relation"))
	if text == "" {
		if c.view == nil {
			return nil, usagef("no relation id specified")
		}
		return c.view, nil
	}
	id, err := strconv.Atoi(text[strings.LastIndexByte(text, ':')+1:])
	if err != nil {
		return nil, usagef("invalid value %q for option -r: invalid relation id", text)
	}
	view := c.unit.view(id)
	if view == nil {
		return nil, usagef("invalid value %q for option -r: relation not found", text)
	}
	return view, nil
}

func (c *hookContext) relationIDs(call *toolCall) (any, error) {
	var endpoint string
	switch {
	case len(call.args) > 0:
		endpoint = call.args[0]
	case c.view != nil:
		endpoint = c.view.local.endpoint
	default:
		return nil, usagef("no endpoint name specified")
	}
	ids := []string{}
	for _, view := range c.unit.relations {
		if view.local.endpoint == endpoint && (c.relationAlive[view] || len(view.members) > 0) {
			ids = append(ids, view.id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func (c *hookContext) relationList(call *toolCall) (any, error) {
	view, err := c.relation(call)
	if err != nil {
		return nil, err
	}
	if call.has("app") {
		return view.remote.app.name, nil
	}
	names := make([]string, 0, len(view.members)+1)
	for name := range view.members {
		if view != c.view || name != c.remoteUnit {
			names = append(names, name)
		}
	}
	if view == c.view && c.remoteUnit != "" && c.departing == "" {
		names = append(names, c.remoteUnit)
	}
	slices.Sort(names)
	return names, nil
}

func (c *hookContext) isMember(view *relationView, name string) bool {
	if view == c.view && name == c.remoteUnit {
		return c.departing == ""
	}
	_, member := view.members[name]
	return member
}

func (c *hookContext) relationGet(call *toolCall) (any, error) {
	view, err := c.relation(call)
	if err != nil {
		return nil, err
	}
	owner, err := c.bagOwner(call)
	if err != nil {
		return nil, err
	}
	b, err := c.readBag(view, owner)
	if err != nil {
		return nil, err
	}
	if len(call.args) == 0 || call.args[0] == "-" {
		return b, nil
	}
	if value, ok := b.data[call.args[0]]; ok {
		return value, nil
	}
	return nil, nil //nolint:nilnil // A missing key prints null.
}

func (c *hookContext) bagOwner(call *toolCall) (string, error) {
	var owner string
	switch {
	case len(call.args) == 2:
		owner = call.args[1]
	case c.view == nil:
		return "", usagef("no unit or application specified")
	case c.remoteUnit == "":
		return c.view.remote.app.name, nil
	default:
		owner = c.remoteUnit
	}
	if call.has("app") {
		return appOf(owner), nil
	}
	if !isUnitName(owner) {
		return "", usagef("expected unit name, got application name %q", owner)
	}
	return owner, nil
}

// readBag serves a databag from the run's own writes, the agent's caches or the controller.
func (c *hookContext) readBag(view *relationView, owner string) (*bag, error) {
	key := bagKey{view.relation, owner}
	if i := c.bagChange(key); i >= 0 {
		return &bag{data: c.bags[i].data}, nil
	}
	member := c.isMember(view, owner)
	if b := view.cache[owner]; b != nil && member {
		return b, nil
	}
	if b := c.read[key]; b != nil {
		return b, nil
	}
	b, err := c.fetchBag(view, owner)
	switch {
	case err != nil:
		return nil, err
	case member:
		view.cache[owner] = b
	case c.read == nil:
		c.read = map[bagKey]*bag{key: b}
	default:
		c.read[key] = b
	}
	return b, nil
}

func (c *hookContext) fetchBag(view *relationView, owner string) (*bag, error) {
	r := view.relation
	b := r.bags[owner]
	leadersOnly := owner == c.unit.app.name && !r.isPeer() && c.model.options.Juju == Juju3
	switch {
	case r.life == Gone, leadersOnly && !c.isLeader(), b == nil && !isUnitName(owner):
		return nil, errPermission
	case b == nil:
		return nil, fmt.Errorf("cannot read settings for unit %q in relation %d: relation unit not found", owner, r.id)
	}
	return b, nil
}

func (c *hookContext) bagChange(key bagKey) int {
	return slices.IndexFunc(c.bags, func(change bagChange) bool { return change.bagKey == key })
}

func (c *hookContext) relationSet(call *toolCall) (any, error) {
	view, err := c.relation(call)
	if err != nil {
		return nil, err
	}
	pairs, err := c.pairs(call, call.args)
	if err != nil {
		return nil, err
	}
	key := bagKey{view.relation, c.unit.name}
	if call.has("app") {
		if !c.isLeader() {
			return nil, errors.New("cannot write relation settings")
		}
		key.owner = c.unit.app.name
	}
	i := c.bagChange(key)
	if i < 0 {
		current, err := c.readBag(view, key.owner)
		if err != nil {
			return nil, fmt.Errorf("cannot read relation settings: %w", err)
		}
		i = len(c.bags)
		c.bags = append(c.bags, bagChange{key, writable(current.data)})
	}
	for name, value := range pairs {
		if value == "" {
			delete(c.bags[i].data, name)
		} else {
			c.bags[i].data[name] = value
		}
	}
	return silent{}, nil
}

func (c *hookContext) relationModelGet(call *toolCall) (any, error) {
	if _, err := c.relation(call); err != nil {
		return nil, err
	}
	return map[string]string{"uuid": modelUUID}, nil
}

type goal struct {
	Status string `json:"status" yaml:"status"`
	Since  string `json:"since"  yaml:"since"`
}

type goalState struct {
	Units     map[string]goal            `json:"units"     yaml:"units"`
	Relations map[string]map[string]goal `json:"relations" yaml:"relations"`
}

const goalTime = "2006-01-02 15:04:05Z"

func (c *hookContext) goalState(*toolCall) (any, error) {
	if message := c.model.goalStateError; message != "" {
		return nil, errors.New(message)
	}
	app := c.unit.app
	state := goalState{Units: map[string]goal{}, Relations: map[string]map[string]goal{}}
	app.addGoals(state.Units, c.unit)
	for _, r := range app.relations {
		if r.isPeer() {
			continue
		}
		endpoint := r.endOf(app).endpoint
		remote := r.opposite(app.name).app
		if state.Relations[endpoint] == nil {
			state.Relations[endpoint] = map[string]goal{}
		}
		state.Relations[endpoint][remote.name] = goal{"joined", c.model.options.Start.UTC().Format(goalTime)}
		remote.addGoals(state.Relations[endpoint], c.unit)
	}
	return state, nil
}

// addGoals shows a subordinate only to its principal.
func (a *application) addGoals(goals map[string]goal, asking *Unit) {
	for _, u := range a.units {
		if u.principal != nil && u.principal != asking {
			continue
		}
		status := string(u.status.Kind)
		switch {
		case u.life == Dying:
			status = "dying"
		case u.failed:
			status = "error"
		case status == "unknown" && !u.installed:
			status = "waiting"
		}
		goals[u.name] = goal{status, u.statusSince.UTC().Format(goalTime)}
	}
}
