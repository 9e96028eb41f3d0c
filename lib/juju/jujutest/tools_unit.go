package jujutest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju"
)

func (c *hookContext) configGet(call *toolCall) (any, error) {
	if c.config == nil {
		c.config = c.unit.config
	}
	all := call.has("all") || call.has("a")
	if len(call.args) > 0 {
		if all {
			return nil, usagef("cannot use argument --all together with key %q", call.args[0])
		}
		return c.config[call.args[0]], nil
	}
	config := writable(c.config)
	maps.DeleteFunc(config, func(_ string, value any) bool { return value == nil && !all })
	return config, nil
}

func (c *hookContext) isLeaderTool(*toolCall) (any, error) { return c.isLeader(), nil }

func (c *hookContext) stateGet(call *toolCall) (any, error) {
	state := c.state
	if state == nil {
		state = c.unit.state
	}
	if len(call.args) == 0 || call.args[0] == "-" {
		return writable(state), nil
	}
	value, ok := state[call.args[0]]
	if !ok && call.has("strict") {
		return nil, fmt.Errorf("%q not found", call.args[0])
	}
	return value, nil
}

func (c *hookContext) writableState() map[string]string {
	if c.state == nil {
		c.state = writable(c.unit.state)
	}
	return c.state
}

func (c *hookContext) stateSet(call *toolCall) (any, error) {
	pairs, err := c.pairs(call, call.args)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if len(key) > maxStateKey {
			return nil, fmt.Errorf("max allowed key length (%d): quota limit exceeded", maxStateKey)
		}
		if len(pairs[key]) > maxStateValue {
			return nil, fmt.Errorf("max allowed value length (%d): quota limit exceeded", maxStateValue)
		}
		c.writableState()[key] = pairs[key]
	}
	return silent{}, nil
}

func (c *hookContext) stateDelete(call *toolCall) (any, error) {
	for _, key := range call.args {
		delete(c.writableState(), key)
	}
	return silent{}, nil
}

type statusReport struct {
	Message string                  `json:"message"         yaml:"message"`
	Status  juju.StatusKind         `json:"status"          yaml:"status"`
	Data    struct{}                `json:"status-data"     yaml:"status-data"`
	Units   map[string]statusReport `json:"units,omitempty" yaml:"units,omitempty"`
}

func (c *hookContext) statusGet(call *toolCall) (any, error) {
	status := c.unit.status
	if call.has("application") {
		if !c.isLeader() {
			return nil, fmt.Errorf("finding application status: %w", errNotLeader)
		}
		status = c.unit.app.status
	}
	if !call.has("include-data") {
		if style := call.flag("format"); style == "" || style == "smart" {
			return string(status.Kind), nil
		}
		return map[string]juju.StatusKind{"status": status.Kind}, nil
	}
	report := statusReport{Status: status.Kind, Message: status.Message}
	if !call.has("application") {
		return report, nil
	}
	report.Units = map[string]statusReport{}
	for _, u := range c.unit.app.units {
		report.Units[u.name] = statusReport{Status: u.status.Kind, Message: u.status.Message}
	}
	return map[string]statusReport{"application-status": report}, nil
}

func (c *hookContext) statusSet(call *toolCall) (any, error) {
	status := juju.Status{Kind: juju.StatusKind(call.args[0]), Message: strings.Join(call.args[1:], "")}
	if valid := []juju.StatusKind{"maintenance", "blocked", "waiting", "active"}; !slices.Contains(valid, status.Kind) {
		return nil, usagef("invalid status %q, expected one of %v", status.Kind, valid)
	}
	u := c.unit
	if call.has("application") {
		if !c.isLeader() {
			return nil, errNotLeader
		}
		u.app.status = status
		return silent{}, nil
	}
	u.status = status
	u.statusSince = c.model.loop.Now()
	for _, view := range u.relations {
		view.relation.reap()
	}
	return silent{}, nil
}

func (c *hookContext) applicationVersionSet(call *toolCall) (any, error) {
	c.unit.app.workloadVersion = call.args[0]
	return silent{}, nil
}

func (c *hookContext) jujuLog(call *toolCall) (any, error) {
	level := strings.ToUpper(cmp.Or(call.flag("l"), call.flag("log-level"), "INFO"))
	if call.has("debug") {
		level = "DEBUG"
	}
	c.unit.logs = append(c.unit.logs, LogEntry{c.model.loop.Now(), level, strings.Join(call.args, " ")})
	return silent{}, nil
}

func (c *hookContext) jujuReboot(call *toolCall) (any, error) {
	if c.action != nil {
		return nil, errors.New("juju-reboot is not supported when running an action.") //nolint:revive,staticcheck // Juju's words.
	}
	c.reboot = true
	if call.has("now") {
		c.rebootNow = true
		c.process.Kill()
	}
	return silent{}, nil
}

func (c *hookContext) resourceGet(call *toolCall) (any, error) {
	name := call.args[0]
	declared, known := c.unit.charm.spec.Resources[name]
	content, supplied := c.unit.app.resources[name]
	if !known || !supplied {
		return nil, fmt.Errorf("could not download resource: resource %q not found", name)
	}
	file := path.Join(c.unit.agentDir(), "resources", name, declared.Filename)
	_ = c.unit.machine.fs.MkdirAll(path.Dir(file), 0o755)
	return verbatim(file), afero.WriteFile(c.unit.machine.fs, file, content, 0o644)
}

func (c *hookContext) credentialGet(*toolCall) (any, error) {
	if !c.unit.app.trusted {
		return nil, fmt.Errorf("cannot access cloud credentials: %w", errPermission)
	}
	return map[string]string{"type": "unmanaged", "name": "test"}, nil
}
