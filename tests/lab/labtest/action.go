package labtest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/action"
	"github.com/juju/juju/rpc/params"
	"github.com/juju/names/v6"
	"github.com/stretchr/testify/require"
)

// Params are an action's parameters, with the types that its schema gives them.
type Params map[string]any

// ActionResult is what an action left.
type ActionResult struct {
	Failed bool
	// Message says why it failed.
	Message string
	// Results has nested keys joined by dots, as the charm set them.
	Results map[string]string
	Log     []string
}

// JSON decodes the result of that key, which the charm wrote as JSON, into target.
func (r ActionResult) JSON(key string, target any) error {
	if err := json.Unmarshal([]byte(r.Results[key]), target); err != nil {
		return fmt.Errorf("cannot decode result %q: %w", key, err)
	}
	return nil
}

// Run runs an action, waits for it, and ends the test if it fails.
func (m *Model) Run(unit, name string, parameters Params) ActionResult {
	m.t.Helper()
	result := m.TryRun(unit, name, parameters)
	require.False(m.t, result.Failed, "%s failed on %s: %s %v", name, unit, result.Message, result.Results)
	return result
}

// TryRun is like [Model.Run], but the action may fail.
func (m *Model) TryRun(unit, name string, parameters Params) ActionResult {
	m.t.Helper()
	var latest action.ActionResult
	m.API(func(ctx context.Context, conn api.Connection) error {
		queued, err := action.NewClient(conn).EnqueueOperation(ctx, []action.Action{
			{Receiver: names.NewUnitTag(unit).String(), Name: name, Parameters: parameters},
		})
		if err != nil {
			return err
		}
		latest = queued.Actions[0]
		return nil
	})
	if latest.Error != nil {
		return ActionResult{Failed: true, Message: latest.Error.Error()}
	}
	id := latest.Action.ID
	m.Eventually(name+" has run on "+unit, func() error {
		return m.TryAPI(func(ctx context.Context, conn api.Connection) error {
			found, err := action.NewClient(conn).Actions(ctx, []string{id})
			if err != nil {
				return err
			}
			latest = found[0]
			if latest.Error != nil {
				return latest.Error
			}
			return Expect(latest.Status != params.ActionPending && latest.Status != params.ActionRunning, "it is %s", latest.Status)
		})
	})
	result := ActionResult{Failed: latest.Status != params.ActionCompleted, Message: latest.Message, Results: map[string]string{}}
	flatten(result.Results, "", latest.Output)
	for _, line := range latest.Log {
		result.Log = append(result.Log, line.Message)
	}
	return result
}

func flatten(into map[string]string, prefix string, nested map[string]any) {
	for key, value := range nested {
		if inner, ok := value.(map[string]any); ok {
			flatten(into, prefix+key+".", inner)
		} else {
			into[prefix+key] = fmt.Sprint(value)
		}
	}
}

// Exec runs a shell command in a unit's hook context, and returns its standard output.
func (m *Model) Exec(unit, script string) string {
	m.t.Helper()
	return m.Machine(unit).Run("juju-exec", "-u", unit, script)
}

// Occupy keeps a unit's agent busy in a `juju exec`, so that it starts no hook until free is called.
func (m *Model) Occupy(unit string) (free func()) {
	m.t.Helper()
	const flag = "/run/occupied"
	machine := m.Machine(unit)
	m.Juju("exec", "--unit", unit, "--background", "--", "touch "+flag+"; while [ -e "+flag+" ]; do sleep 0.5; done")
	m.Eventually(unit+" is busy", func() error {
		_, err := machine.Try("test", "-e", flag)
		return err
	})
	return func() { machine.Run("rm", flag) }
}

// Dispatch runs a hook, such as "update-status", on a unit now, and returns when it has finished.
func (m *Model) Dispatch(unit, hook string) {
	m.t.Helper()
	require.False(m.t, strings.ContainsAny(hook, " ';"), "%q is not a hook's name", hook)
	m.Exec(unit, "JUJU_DISPATCH_PATH=hooks/"+hook+" ./dispatch")
}
