package jujuapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/action"
	"github.com/juju/juju/api/client/application"
	"github.com/juju/juju/api/client/client"
	"github.com/juju/juju/rpc/params"
	"github.com/juju/names/v6"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// callTimeout turns a connection that has gone silent into one that has dropped.
const callTimeout = 2 * time.Minute

type model struct {
	login      login
	name, uuid string
	// conn is nil after a disconnection.
	conn api.Connection
}

func (m *model) Name() string { return m.name }

func (m *model) Close() error {
	conn := m.conn
	m.conn = nil
	if conn == nil {
		return nil
	}
	return conn.Close()
}

func (m *model) dial(ctx context.Context) (api.Connection, error) {
	conn, err := m.login.dial(ctx, m.uuid)
	if kindOf(err) == modelNotFound {
		return nil, m.login.errNoModel(m.name)
	}
	return conn, err
}

// call runs do on a live connection, and marks a temporary failure as [cluster.ErrDisconnected].
func (m *model) call(ctx context.Context, what string, do func(context.Context, api.Connection) error) error {
	if m.conn == nil {
		conn, err := m.dial(ctx)
		if err != nil {
			return err
		}
		m.conn = conn
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := do(limited, m.conn)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case kindOf(err) == controllerBusy || m.conn.IsBroken(limited):
		_ = m.Close() // The connection is of no use, however it ends.
		return fmt.Errorf("%w: %w", cluster.ErrDisconnected, err)
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}

func (m *model) Applications(ctx context.Context) ([]cluster.Application, error) {
	var applications []cluster.Application
	err := m.call(ctx, "read the model's status", func(ctx context.Context, conn api.Connection) error {
		status, err := client.NewClient(conn, nil).Status(ctx, nil)
		if err == nil {
			applications = applicationsOf(status)
		}
		return err
	})
	return applications, err
}

// charmURL matches such as ch:amd64/muster-slurmd-12 and local:muster-slurmd-0.
var charmURL = regexp.MustCompile(`([^:/]+?)(-[0-9]+)?$`)

func applicationsOf(status *params.FullStatus) []cluster.Application {
	var applications []cluster.Application
	for name, found := range status.Applications {
		app := cluster.Application{Name: name, Related: found.Relations}
		if match := charmURL.FindStringSubmatch(found.Charm); match != nil {
			app.Charm = match[1]
		}
		for name, unit := range found.Units {
			life := unit.AgentStatus.Life
			app.Units = append(app.Units, cluster.Unit{
				Name: name, Machine: unit.Machine, Lost: unit.AgentStatus.Status == "lost", Dying: life == "dying" || life == "dead",
				Status: unit.WorkloadStatus.Status, Message: unit.WorkloadStatus.Info, Version: unit.WorkloadVersion,
				Trouble: troubleOf(unit, status.Machines[unit.Machine]), Hook: hookOf(unit.AgentStatus), Allocating: unit.AgentStatus.Status == "allocating",
			})
		}
		applications = append(applications, app)
	}
	return applications
}

// runningHook matches such as "running slurmctld-relation-departed hook for slurmctld/0".
var runningHook = regexp.MustCompile(`^running (\S+) hook`)

func hookOf(agent params.DetailedStatus) string {
	match := runningHook.FindStringSubmatch(agent.Info)
	if match == nil || agent.Status != "executing" {
		return ""
	}
	return match[1]
}

func troubleOf(unit params.UnitStatus, machine params.MachineStatus) string {
	for _, status := range []params.DetailedStatus{machine.InstanceStatus, machine.AgentStatus, unit.AgentStatus, unit.WorkloadStatus} {
		if strings.HasSuffix(status.Status, "error") {
			return cmp.Or(status.Info, status.Status)
		}
	}
	return ""
}

func (m *model) StartAction(ctx context.Context, unit, name string, given cluster.Params) (string, error) {
	if !names.IsValidUnit(unit) {
		return "", fmt.Errorf("cannot run %s: %q is not a unit", name, unit)
	}
	values := given.Values()
	id, err := m.start(ctx, "run "+name+" on "+unit, func(ctx context.Context, actions *action.Client) (action.EnqueuedActions, error) {
		return actions.EnqueueOperation(ctx, []action.Action{{Receiver: names.NewUnitTag(unit).String(), Name: name, Parameters: values}})
	})
	if params.IsCodeUnauthorized(err) {
		return "", cluster.ErrReadOnly
	}
	return id, err
}

func (m *model) StartCommand(ctx context.Context, unit, script string, timeout time.Duration) (string, error) {
	return m.start(ctx, "run a command on "+unit, func(ctx context.Context, actions *action.Client) (action.EnqueuedActions, error) {
		return actions.Run(ctx, action.RunParams{Commands: script, Timeout: timeout, Units: []string{unit}})
	})
}

// CheckAdmin queues a command that does nothing. The model's list of users would miss superusers and groups.
func (m *model) CheckAdmin(ctx context.Context, unit string) error {
	_, err := m.StartCommand(ctx, unit, "true", callTimeout)
	if params.IsCodeUnauthorized(err) {
		return cluster.ErrNotAdmin
	}
	return err
}

func (m *model) start(ctx context.Context, what string, enqueue func(context.Context, *action.Client) (action.EnqueuedActions, error)) (string, error) {
	var id string
	err := m.call(ctx, what, func(ctx context.Context, conn api.Connection) error {
		queued, err := enqueue(ctx, action.NewClient(conn))
		result, err := only(queued.Actions, err)
		if err == nil {
			id = result.Action.ID
		}
		return err
	})
	return id, err
}

func only(results []action.ActionResult, err error) (action.ActionResult, error) {
	switch {
	case err != nil:
		return action.ActionResult{}, err
	case len(results) == 1 && results[0].Error != nil:
		return action.ActionResult{}, results[0].Error
	case len(results) != 1 || results[0].Action == nil:
		return action.ActionResult{}, errors.New("the controller's answer names no single task")
	}
	return results[0], nil
}

func (m *model) Task(ctx context.Context, id string) (cluster.Task, error) {
	var task cluster.Task
	err := m.call(ctx, "read task "+id, func(ctx context.Context, conn api.Connection) error {
		result, err := only(action.NewClient(conn).Actions(ctx, []string{id}))
		task = taskOf(result)
		return err
	})
	return task, err
}

func taskOf(result action.ActionResult) cluster.Task {
	task := cluster.Task{Finished: true, Results: map[string]string{}}
	for key, value := range result.Output {
		task.Results[key] = fmt.Sprint(value)
	}
	switch code := task.Results["return-code"]; {
	case result.Status == params.ActionPending, result.Status == params.ActionRunning, result.Status == params.ActionAborting:
		task.Finished = false
	case result.Status != params.ActionCompleted:
		task.Failure = cmp.Or(result.Message, "the task's status is "+result.Status)
	case code != "" && code != "0":
		task.Failure = "exit status " + code
	}
	return task
}

func (m *model) CancelTask(ctx context.Context, id string) error {
	return m.call(ctx, "cancel task "+id, func(ctx context.Context, conn api.Connection) error {
		_, err := only(action.NewClient(conn).Cancel(ctx, []string{id}))
		return err
	})
}

func (m *model) RemoveUnits(ctx context.Context, units []string) error {
	return m.call(ctx, "remove the units", func(ctx context.Context, conn api.Connection) error {
		results, err := application.NewClient(conn).DestroyUnits(ctx, application.DestroyUnitsParams{Units: units})
		for i, result := range results {
			if result.Error != nil && kindOf(result.Error) != entityNotFound {
				return fmt.Errorf("%s: %w", units[i], result.Error)
			}
		}
		return err
	})
}
