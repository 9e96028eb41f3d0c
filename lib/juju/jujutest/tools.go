package jujutest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// tool is a hook tool's syntax and behaviour.
type tool struct {
	run func(*hookContext, *toolCall) (any, error)
	// flags lists the options. A name that ends in = takes a value.
	flags []string
	// least and most bound the number of other arguments.
	least, most int
}

const many = 1 << 30

var (
	formatFlag  = []string{"format="}
	secretFlags = []string{"label=", "description=", "expire=", "rotate=", "owner=", "file="}
)

var tools = map[string]tool{
	"relation-ids":       {(*hookContext).relationIDs, formatFlag, 0, 1},
	"relation-list":      {(*hookContext).relationList, []string{"format=", "r=", "relation=", "app"}, 0, 0},
	"relation-get":       {(*hookContext).relationGet, []string{"format=", "r=", "relation=", "app"}, 0, 2},
	"relation-set":       {(*hookContext).relationSet, []string{"format=", "r=", "relation=", "app", "file="}, 0, many},
	"relation-model-get": {(*hookContext).relationModelGet, []string{"format=", "r=", "relation="}, 0, 0},
	"goal-state":         {(*hookContext).goalState, formatFlag, 0, 0},

	"config-get":              {(*hookContext).configGet, []string{"format=", "all", "a"}, 0, 1},
	"is-leader":               {(*hookContext).isLeaderTool, formatFlag, 0, 0},
	"state-get":               {(*hookContext).stateGet, []string{"format=", "strict"}, 0, 1},
	"state-set":               {(*hookContext).stateSet, []string{"file="}, 0, many},
	"state-delete":            {(*hookContext).stateDelete, nil, 0, 1},
	"status-get":              {(*hookContext).statusGet, []string{"format=", "include-data", "application"}, 0, 0},
	"status-set":              {(*hookContext).statusSet, []string{"application"}, 1, 2},
	"application-version-set": {(*hookContext).applicationVersionSet, nil, 1, 1},
	"juju-log":                {(*hookContext).jujuLog, []string{"format=", "l=", "log-level=", "debug"}, 1, many},
	"juju-reboot":             {(*hookContext).jujuReboot, []string{"now"}, 0, 0},
	"resource-get":            {(*hookContext).resourceGet, nil, 1, 1},
	"credential-get":          {(*hookContext).credentialGet, formatFlag, 0, 0},

	"network-get":  {(*hookContext).networkGet, []string{"format=", "r=", "relation=", "bind-address", "ingress-address", "egress-subnets"}, 1, 1},
	"unit-get":     {(*hookContext).unitGet, formatFlag, 1, 1},
	"open-port":    {(*hookContext).openPort, []string{"format=", "endpoints="}, 1, 1},
	"close-port":   {(*hookContext).closePort, []string{"format=", "endpoints="}, 1, 1},
	"opened-ports": {(*hookContext).openedPorts, []string{"format=", "endpoints"}, 0, 0},

	"secret-add":      {(*hookContext).secretAdd, secretFlags, 0, many},
	"secret-set":      {(*hookContext).secretSet, secretFlags, 1, many},
	"secret-get":      {(*hookContext).secretGet, []string{"format=", "label=", "peek", "refresh"}, 0, 2},
	"secret-info-get": {(*hookContext).secretInfoGet, []string{"format=", "label="}, 0, 1},
	"secret-ids":      {(*hookContext).secretIDs, formatFlag, 0, 0},
	"secret-grant":    {(*hookContext).secretGrant, []string{"r=", "relation=", "unit="}, 1, 1},
	"secret-revoke":   {(*hookContext).secretRevoke, []string{"r=", "relation=", "unit=", "app=", "application="}, 1, 1},
	"secret-remove":   {(*hookContext).secretRemove, []string{"revision="}, 1, 1},

	"action-get":  {(*hookContext).actionGet, formatFlag, 0, 1},
	"action-set":  {(*hookContext).actionSet, nil, 0, many},
	"action-log":  {(*hookContext).actionLog, nil, 1, many},
	"action-fail": {(*hookContext).actionFail, nil, 0, 1},

	"storage-list": {(*hookContext).storageList, formatFlag, 0, 1},
	"storage-get":  {(*hookContext).storageGet, []string{"format=", "s="}, 0, 1},
	"storage-add":  {(*hookContext).storageAdd, nil, 1, many},
}

// toolCall is a call whose options have been parsed.
type toolCall struct {
	options []option
	args    []string
	stdin   []byte
}

type option struct{ name, value string }

type (
	// silent is the result of a tool that prints nothing.
	silent struct{}
	// verbatim is a result that is printed as it stands.
	verbatim string
	// usageError is a fault in the arguments, for which a tool exits with 2 instead of 1.
	usageError struct{ error }
)

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func failure(code int, err error) host.Output {
	return host.Output{ExitCode: code, Stderr: []byte("ERROR " + err.Error() + "\n")}
}

func (c *hookContext) runTool(raw juju.ToolCall) host.Output {
	stdout, err := c.toolOutput(raw)
	switch {
	case err == nil:
		return host.Output{Stdout: stdout}
	case errors.As(err, &usageError{}):
		return failure(2, err)
	}
	return failure(1, err)
}

func (c *hookContext) toolOutput(raw juju.ToolCall) ([]byte, error) {
	t, ok := tools[raw.Name]
	if !ok {
		return nil, fmt.Errorf("bad request: unknown command: %s", raw.Name)
	}
	call, err := t.parse(raw)
	if err != nil {
		return nil, err
	}
	result, err := t.run(c, call)
	if err != nil {
		return nil, err
	}
	return format(result, call.flag("format"))
}

// parse reads options in GNU style, where they may follow other arguments until "--".
func (t tool) parse(raw juju.ToolCall) (*toolCall, error) {
	call := &toolCall{options: make([]option, 0, len(raw.Args)), stdin: raw.Stdin}
	for rest := raw.Args; len(rest) > 0; {
		arg := rest[0]
		rest = rest[1:]
		if arg == "--" {
			call.args = append(call.args, rest...)
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			call.args = append(call.args, arg)
			continue
		}
		name := arg[1:2]
		value := strings.TrimPrefix(arg[2:], "=")
		hasValue := len(arg) > 2
		if arg[1] == '-' {
			name, value, hasValue = strings.Cut(arg[2:], "=")
		}
		switch {
		case slices.Contains(t.flags, name):
			if !hasValue {
				value = "true"
			}
		case !slices.Contains(t.flags, name+"="):
			return nil, usagef("option provided but not defined: %s", arg)
		case !hasValue && len(rest) == 0:
			return nil, usagef("option needs an argument: %s", arg)
		case !hasValue:
			value = rest[0]
			rest = rest[1:]
		}
		call.options = append(call.options, option{name, value})
	}
	if len(call.args) < t.least {
		return nil, usagef("%s needs an argument", raw.Name)
	}
	if len(call.args) > t.most {
		return nil, usagef("unrecognized args: %q", call.args[t.most:])
	}
	return call, nil
}

// flag returns the last value of an option, or "".
func (call *toolCall) flag(name string) (value string) {
	for _, option := range call.options {
		if option.name == name {
			value = option.value
		}
	}
	return value
}

func (call *toolCall) has(flag string) bool { return call.flag(flag) == "true" }

func format(result any, style string) ([]byte, error) {
	switch value := result.(type) {
	case silent:
		return nil, nil
	case verbatim:
		return []byte(value), nil
	case *bag:
		if style == "json" {
			return slices.Clone(value.json()), nil
		}
		result = value.data
	}
	switch style {
	case "json":
		var text bytes.Buffer
		err := json.NewEncoder(&text).Encode(result)
		return text.Bytes(), err
	case "yaml":
		return yaml.Marshal(result)
	case "", "smart":
		return formatSmart(result)
	}
	return nil, usagef("invalid value %q for option --format: unknown format", style)
}

func formatSmart(result any) ([]byte, error) {
	var text string
	switch value := result.(type) {
	case nil:
	case string:
		text = value
	case []string:
		text = strings.Join(value, "\n")
	case bool:
		text = map[bool]string{true: "True", false: "False"}[value]
	default:
		return yaml.Marshal(result)
	}
	if text == "" {
		return nil, nil
	}
	return []byte(text + "\n"), nil
}

// pairs merges the YAML or JSON that --file names with the key=value arguments.
func (c *hookContext) pairs(call *toolCall, args []string) (map[string]string, error) {
	pairs := map[string]string{}
	if path := call.flag("file"); path != "" {
		content := call.stdin
		if path != "-" {
			var err error
			content, err = afero.ReadFile(c.unit.machine.fs, c.absolute(path))
			if err != nil {
				return nil, err
			}
		}
		if !isPlainJSON(content) || json.Unmarshal(content, &pairs) != nil {
			if err := yaml.Unmarshal(content, pairs); err != nil {
				return nil, err
			}
		}
	}
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, usagef(`expected "key=value", got %q`, arg)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// isPlainJSON reports whether the faster JSON parser reads content as Juju's YAML parser would.
func isPlainJSON(content []byte) bool {
	for i, b := range content {
		if b > '~' || b == '\\' && i+1 < len(content) && (content[i+1] == 'u' || content[i+1] == '/') {
			return false
		}
	}
	return len(content) > 0 && content[0] == '{'
}

func (c *hookContext) absolute(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return c.unit.CharmDir() + "/" + path
}
