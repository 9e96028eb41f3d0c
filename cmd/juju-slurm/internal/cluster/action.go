package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// actionTimeout allows for an action that is queued behind a slow hook.
	actionTimeout = 10 * time.Minute
	// agentCheckInterval is how often a wait for an action checks that the unit's agent is still connected.
	agentCheckInterval = 10 * time.Second
)

// ErrUnavailable marks a controller unit that cannot answer now, but may later.
var ErrUnavailable = errors.New("cannot ask the Slurm controller")

// lostAgentError is the [ErrUnavailable] of a unit whose agent is not connected to Juju.
type lostAgentError struct{ unit string }

func (e lostAgentError) Error() string  { return ErrUnavailable.Error() + ": " + e.reason() }
func (e lostAgentError) Unwrap() error  { return ErrUnavailable }
func (e lostAgentError) reason() string { return "the agent of " + e.unit + " is lost" }

// askPrimary runs an action on the unit that answered last, or else the oldest. A standby refuses, and its
// results name the primary. If a unit refuses and names none, or is lost, the next is asked.
func (c *Cluster) askPrimary(ctx context.Context, controller Application, action string, params Params) (Task, error) {
	unasked := slices.SortedFunc(slices.Values(controller.Units), func(a, b Unit) int { return hostlist.Compare(a.Name, b.Name) })
	next := slices.IndexFunc(unasked, func(u Unit) bool { return u.Name == c.primary && !u.Lost })
	if next < 0 {
		next = max(0, slices.IndexFunc(unasked, isConnected))
	}
	var failures []string
	for {
		asked := unasked[next]
		unasked = slices.Delete(unasked, next, next+1)
		task, err := c.ask(ctx, asked, action, params)
		next = slices.IndexFunc(unasked, isConnected)
		// Juju takes minutes to find that a machine is dead, so a unit can be lost while it is being asked.
		if lost, isLost := errors.AsType[lostAgentError](err); isLost && next >= 0 {
			failures = append(failures, lost.reason())
			continue
		}
		if err != nil || task.Failure == "" {
			return task, err
		}
		named := task.Results["primary"]
		if named != "" {
			next = slices.IndexFunc(unasked, func(u Unit) bool { return u.Name == named })
		}
		if named == "" || next < 0 {
			failures = append(failures, fmt.Sprintf("%s failed on %s: %s", action, asked.Name, task.Failure))
		}
		if next < 0 {
			return task, fmt.Errorf("%w: %s", ErrUnavailable, strings.Join(failures, "; "))
		}
	}
}

func (c *Cluster) ask(ctx context.Context, unit Unit, action string, params Params) (Task, error) {
	if unit.Lost {
		return Task{}, lostAgentError{unit.Name}
	}
	c.primary = unit.Name
	return c.run(ctx, unit.Name, action, params)
}

func isConnected(unit Unit) bool { return !unit.Lost }

// run runs an action on a controller unit and waits for it.
func (c *Cluster) run(ctx context.Context, unit, action string, params Params) (Task, error) {
	id, err := c.queue(ctx, unit, action, params)
	if err != nil {
		return Task{}, err
	}
	return c.await(ctx, unit, action, id, c.Now().Add(actionTimeout))
}

// queue is like [Cluster.StartAction]. Juju refuses an action that the charm lacks, so after a refusal queue
// checks whether a difference of releases is the cause.
func (c *Cluster) queue(ctx context.Context, unit, action string, params Params) (string, error) {
	id, err := c.StartAction(ctx, unit, action, params)
	if err == nil || action == planAction || errors.Is(err, ErrDisconnected) || errors.Is(err, ErrTimeout) {
		return id, err
	}
	return "", cmp.Or(c.CheckRelease(ctx), err)
}

// await waits for an action until a deadline. With a zero deadline it waits for as long as the unit's agent is
// connected, and leaves it to the caller to tell the operator of the wait.
func (c *Cluster) await(ctx context.Context, unit, action, id string, deadline time.Time) (Task, error) {
	var task Task
	agentChecked := c.Now()
	notify := !deadline.IsZero()
	pauses := &Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second, Factor: 1.5}
	err := c.Poll(ctx, pauses, func() (finished bool, err error) {
		task, err = c.Task(ctx, id)
		if err != nil || task.Finished {
			return task.Finished, err
		}
		if c.Now().Sub(agentChecked) < agentCheckInterval {
			return false, nil
		}
		agentChecked = c.Now()
		if err := c.checkStillExpected(ctx, unit, action, deadline); err != nil {
			// Left in the queue, the action would run at some later time. If cancelling fails too, err is the one to report.
			_ = c.model.CancelTask(ctx, id)
			return false, err
		}
		if notify {
			c.options.Notify(fmt.Sprintf("Waiting for %s to run %s.", unit, action))
		}
		notify = false
		return false, nil
	})
	if err != nil {
		return Task{}, err
	}
	return task, nil
}

// checkStillExpected returns an error if there is no point in waiting longer for a unit's action.
func (c *Cluster) checkStillExpected(ctx context.Context, unit, action string, deadline time.Time) error {
	applications, err := c.applications(ctx)
	if err != nil {
		return err
	}
	found, exists := unitsOf(applications)[unit]
	if !exists || found.Lost {
		return lostAgentError{unit}
	}
	if !deadline.IsZero() && !c.Now().Before(deadline) {
		return fmt.Errorf("%w: %s has not run %s in %.0f minutes", ErrUnavailable, unit, action, actionTimeout.Minutes())
	}
	return nil
}
