package jujutest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// hookContext is one run of a charm, with what the agent keeps for its duration.
type hookContext struct {
	*hook
	model   *Model
	unit    *Unit
	process *loop.Process
	started time.Time
	// boot tells whether the machine has lost power since the run began.
	boot int

	operations, toolCalls int
	killAt                int

	// What the agent fetches once for each run.
	config    Values
	read      map[bagKey]*bag
	notLeader bool
	// relationAlive is each relation's life when the run began.
	relationAlive map[*relationView]bool

	changes
	reboot, rebootNow bool
}

func (u *Unit) start(h *hook) {
	m := u.model
	c := &hookContext{hook: h, model: m, unit: u, started: m.loop.Now(), boot: u.machine.boots, killAt: u.killAt}
	c.relationAlive = make(map[*relationView]bool, len(u.relations))
	for _, view := range u.relations {
		c.relationAlive[view] = view.relation.life == Alive
	}
	if h.view != nil {
		delete(h.view.cache, h.remoteUnit)
	}
	if h.action != nil {
		h.action.Status = ActionRunning
	}
	u.hook = c
	u.killAt = 0
	u.machine.lockedBy = u
	m.running = append(m.running, c)
	c.process = m.loop.NewProcess()
	u.machine.run(c.process, func(ctx context.Context) {
		err := c.dispatch(ctx)
		c.finish(err)
	})
}

func (c *hookContext) dispatch(ctx context.Context) error {
	run := c.unit.charm.Dispatch
	if c.exec != nil && c.exec.run != nil {
		run = c.exec.run
	}
	if run == nil {
		return nil
	}
	if cost := c.model.options.HookCost; cost > 0 {
		if err := c.process.Sleep(cost); err != nil {
			return err
		}
	}
	return run(ctx, juju.Environment{Getenv: c.getenv, Tools: c, Host: c.unit.machine.guardedHost(c.operate)})
}

// finish commits or drops the run's changes, and frees the machine.
func (c *hookContext) finish(err error) {
	u := c.unit
	m := c.model
	killed := c.process.Killed()
	if killed {
		err = ErrKilled
	}
	agentSurvived := u.agentRuns() && u.machine.boots == c.boot
	// juju-exec commits even if its command fails. So does a hook that juju-reboot --now ends.
	if agentSurvived && (err == nil || c.exec != nil || c.rebootNow) {
		if commitErr := c.commit(); commitErr != nil {
			err = errors.Join(err, commitErr)
		}
	}
	u.hook = nil
	u.machine.lockedBy = nil
	m.running = slices.DeleteFunc(m.running, func(other *hookContext) bool { return other == c })
	m.history = append(m.history, HookRun{
		Unit: u.name, Name: c.name, Kind: c.kind(), RemoteUnit: c.remoteUnit,
		Start: c.started, End: m.loop.Now(), Operations: c.operations, ToolCalls: c.toolCalls, Err: err,
	})
	switch {
	case c.action != nil:
		c.action.finish(err)
	case c.exec != nil:
		c.exec.finish(err)
	case u.agentGone:
	case err == nil:
		u.hookSucceeded(c.hook)
	case killed && agentSurvived:
		u.pending = c.hook
		u.failed = false
	default:
		u.hookFailed(c.hook)
	}
	if agentSurvived && (c.rebootNow || c.reboot && err == nil) {
		m.loop.After(0, u.machine.Reboot)
	}
	for _, neighbour := range u.machine.units {
		neighbour.wake()
	}
}

func (h *hook) kind() RunKind {
	switch {
	case h.action != nil:
		return ForAction
	case h.exec != nil:
		return ForExec
	}
	return ForHook
}

func (c *hookContext) getenv(key string) string {
	switch key {
	case "JUJU_UNIT_NAME":
		return c.unit.name
	case "JUJU_MODEL_NAME":
		return modelName
	case "JUJU_MODEL_UUID":
		return modelUUID
	case "JUJU_MACHINE_ID":
		return c.unit.machine.id
	case "JUJU_PRINCIPAL_UNIT":
		if c.unit.principal != nil {
			return c.unit.principal.name
		}
	case "JUJU_AVAILABILITY_ZONE":
		return c.unit.machine.Zone
	case "JUJU_CHARM_DIR", "CHARM_DIR", "PWD":
		return c.unit.CharmDir()
	case "JUJU_CONTEXT_ID":
		return c.unit.name + "-" + c.name + "-" + strconv.FormatInt(c.started.Unix(), 10)
	case "JUJU_VERSION":
		if c.model.options.Juju == Juju3 {
			return "3.6.0"
		}
		return "4.1.0"
	}
	switch {
	case c.exec != nil:
		return c.exec.env[key]
	case c.action != nil:
		return c.action.getenv(key)
	}
	return c.hook.getenv(key)
}

func (h *hook) getenv(key string) string {
	switch key {
	case "JUJU_HOOK_NAME":
		return h.name
	case "JUJU_DISPATCH_PATH":
		return "hooks/" + h.name
	case "JUJU_REMOTE_UNIT":
		return h.remoteUnit
	case "JUJU_DEPARTING_UNIT":
		return h.departing
	}
	if h.view == nil {
		return h.env[key]
	}
	switch key {
	case "JUJU_RELATION":
		return h.view.local.endpoint
	case "JUJU_RELATION_ID":
		return h.view.id
	case "JUJU_REMOTE_APP":
		return h.view.remote.app.name
	}
	return ""
}

// Call runs a hook tool.
func (c *hookContext) Call(ctx context.Context, call juju.ToolCall) (host.Output, error) {
	if err := c.operate(Operation{Kind: ToolOperation, Name: call.Name, Args: call.Args}); err != nil {
		return host.Output{}, err
	}
	if err := ctx.Err(); err != nil {
		return host.Output{}, err
	}
	c.toolCalls++
	c.model.toolCalls[call.Name]++
	return c.runTool(call), nil
}

// isLeader is what is-leader says, where a "no" sticks for the rest of the run.
func (c *hookContext) isLeader() bool {
	c.notLeader = c.notLeader || !c.unit.IsLeader()
	return !c.notLeader
}
