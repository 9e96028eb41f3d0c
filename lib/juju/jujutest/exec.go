package jujutest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

var errNoAgent = errors.New("the unit's agent is not running")

// execRequest is a command that waits for a hook context.
type execRequest struct {
	env map[string]string
	// run stands in for the charm, if it is set.
	run    func(context.Context, juju.Environment) error
	waiter *loop.Process
	done   bool
	err    error
}

func (r *execRequest) name() string {
	if dispatch := r.env["JUJU_DISPATCH_PATH"]; dispatch != "" {
		return path.Base(dispatch)
	}
	return "juju-exec"
}

func (r *execRequest) finish(err error) {
	r.done = true
	r.err = err
	if r.waiter != nil {
		r.waiter.Wake()
	}
}

// Exec runs f in a hook context of the unit, as juju exec does, and returns its error. The model runs
// until f has returned.
func (u *Unit) Exec(f func(context.Context, juju.Environment) error) error {
	request := &execRequest{run: f}
	u.enqueue(request)
	u.model.settleUntil(func() bool { return request.done })
	if !request.done {
		u.model.t.Helper()
		u.model.t.Fatalf("cannot run a command on %s: the machine is held by a hook", u.name)
	}
	return request.err
}

func (u *Unit) enqueue(request *execRequest) {
	if !u.agentRuns() {
		request.finish(errNoAgent)
		return
	}
	u.execs = append(u.execs, request)
	u.wake()
}

func (u *Unit) dropExecs() {
	for _, request := range u.execs {
		request.finish(errNoAgent)
	}
	u.execs = nil
}

// dropWaitingCommands drops the requests of juju-exec, and reports whether there were any. At a refresh Juju
// forgets the commands that have arrived while it unpacked the charm, and never answers them.
func (u *Unit) dropWaitingCommands() bool {
	before := len(u.execs)
	u.execs = slices.DeleteFunc(u.execs, func(request *execRequest) bool { return request.run == nil })
	return len(u.execs) < before
}

// jujuExec is the program juju-exec. Its command may only set variables and run the charm.
func (m *Machine) jujuExec(_ context.Context, cmd host.Command) (host.Output, error) {
	args := cmd.Args
	if len(args) > 0 && (args[0] == "-u" || args[0] == "--unit") {
		args = args[1:]
	}
	if len(args) != 2 {
		return failure(2, errors.New("expected a unit and a command")), nil
	}
	process := m.model.loop.Current()
	if holder := m.lockedBy; holder != nil && holder.hook.process == process && cmd.InheritEnv {
		return failure(2, errors.New("juju-exec cannot be called from within a hook")), nil
	}
	unit := m.model.units[args[0]]
	if unit == nil || unit.machine != m || unit.life == Gone {
		return failure(1, fmt.Errorf("unit %q not found on this machine", args[0])), nil
	}
	request := &execRequest{env: map[string]string{}, waiter: process}
	words := strings.Fields(args[1])
	for len(words) > 0 && strings.Contains(words[0], "=") {
		key, value, _ := strings.Cut(words[0], "=")
		request.env[key] = strings.Trim(value, `"'`)
		words = words[1:]
	}
	if len(words) != 1 || path.Base(words[0]) != "dispatch" {
		return failure(127, fmt.Errorf("the simulated juju-exec runs only dispatch, not %q", args[1])), nil
	}
	unit.enqueue(request)
	err := process.Await(func() bool { return request.done })
	request.waiter = nil
	switch {
	case err != nil:
		return host.Output{}, err
	case request.err != nil:
		return failure(1, request.err), nil
	}
	return host.Output{}, nil
}
