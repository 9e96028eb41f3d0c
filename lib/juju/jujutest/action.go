package jujutest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ActionStatus is how far an action has come.
type ActionStatus string

// The statuses of an action.
const (
	ActionPending   ActionStatus = "pending"
	ActionRunning   ActionStatus = "running"
	ActionCompleted ActionStatus = "completed"
	ActionFailed    ActionStatus = "failed"
	// ActionRejected means that Juju refused the name or the parameters, and the charm never ran.
	ActionRejected ActionStatus = "rejected"
)

// Action is one run of an action.
type Action struct {
	Status ActionStatus
	// Message says why the action failed or was rejected.
	Message string
	// Results are keyed as action-set was given them, such as "outcome.size".
	Results map[string]string
	Logs    []string

	name, id string
	params   Values
	failed   bool
}

var resultKey = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// StartAction queues an action, and returns the record that fills in as the model runs.
func (m *Model) StartAction(unit, name string, params Values) *Action {
	m.t.Helper()
	u := m.Unit(unit)
	number := m.serial("action") + 1
	action := &Action{Status: ActionPending, Results: map[string]string{}, name: name, id: strconv.Itoa(number)}
	var err error
	action.params, err = u.app.spec().ActionParams(name, params, m.options.Juju == Juju3)
	if u.agentGone {
		err = fmt.Errorf("unit %q not found", unit)
	}
	if err != nil {
		action.Status = ActionRejected
		action.Message = err.Error()
		return action
	}
	u.actions = append(u.actions, action)
	u.wake()
	return action
}

// RunAction starts an action and runs the model, as [Model.Settle] does, until the action has ended.
// On a unit that is held in a hook or has no power, it stays pending.
func (m *Model) RunAction(unit, name string, params Values) *Action {
	m.t.Helper()
	action := m.StartAction(unit, name, params)
	m.settleUntil(func() bool { return action.Status != ActionPending && action.Status != ActionRunning })
	return action
}

// CancelAction withdraws an action that has not begun.
func (m *Model) CancelAction(action *Action) {
	if action.Status != ActionPending {
		return
	}
	action.Status = ActionFailed
	action.Message = "action cancelled"
	for _, u := range m.units {
		u.actions = slices.DeleteFunc(u.actions, func(queued *Action) bool { return queued == action })
	}
}

func (a *Action) finish(err error) {
	switch {
	case a.failed:
		a.Status = ActionFailed
	case err != nil:
		a.Status = ActionFailed
		a.Message = err.Error()
	default:
		a.Status = ActionCompleted
	}
}

func (a *Action) getenv(key string) string {
	switch key {
	case "JUJU_ACTION_NAME":
		return a.name
	case "JUJU_ACTION_UUID":
		return a.id
	case "JUJU_ACTION_TAG":
		return "action-" + a.id
	case "JUJU_DISPATCH_PATH":
		return "actions/" + a.name
	}
	return ""
}

var errNoAction = errors.New("not running an action")

func (c *hookContext) actionGet(call *toolCall) (any, error) {
	if c.action == nil {
		return nil, errNoAction
	}
	var value any = map[string]any(c.action.params)
	if len(call.args) == 0 {
		return value, nil
	}
	for key := range strings.SplitSeq(call.args[0], ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value, nil
}

func (c *hookContext) actionSet(call *toolCall) (any, error) {
	for _, arg := range call.args {
		key, _, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usagef("argument %q must be of the form key...=value", arg)
		}
		for part := range strings.SplitSeq(key, ".") {
			if !resultKey.MatchString(part) {
				return nil, usagef("key %q must start and end with lowercase alphanumeric, and contain only lowercase alphanumeric and hyphens", part)
			}
			if slices.Contains([]string{"stdout", "stdout-encoding", "stderr", "stderr-encoding"}, part) {
				return nil, usagef("cannot set reserved action key %q", part)
			}
		}
	}
	if c.action == nil {
		return nil, errNoAction
	}
	for _, arg := range call.args {
		key, value, _ := strings.Cut(arg, "=")
		// Results are a tree: a value replaces a branch, and a branch a value.
		for old := range c.action.Results {
			if strings.HasPrefix(old, key+".") || strings.HasPrefix(key, old+".") {
				delete(c.action.Results, old)
			}
		}
		c.action.Results[key] = value
	}
	return silent{}, nil
}

func (c *hookContext) actionLog(call *toolCall) (any, error) {
	if c.action == nil {
		return nil, errNoAction
	}
	c.action.Logs = append(c.action.Logs, strings.Join(call.args, " "))
	return silent{}, nil
}

func (c *hookContext) actionFail(call *toolCall) (any, error) {
	if c.action == nil {
		return nil, errNoAction
	}
	c.action.failed = true
	c.action.Message = "action failed without reason given, check action for errors"
	if len(call.args) > 0 {
		c.action.Message = call.args[0]
	}
	return silent{}, nil
}
