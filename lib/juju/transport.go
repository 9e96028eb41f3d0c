package juju

import (
	"context"
	"os"
	"sync"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// Either of these turns the socket off. An operator cannot set a hook's variables, hence the file.
const (
	noSocketVariable = "JUJU_CHARM_NO_SOCKET"
	noSocketFile     = "/etc/juju-charm-no-socket"
)

// LocalEnvironment returns the environment of this process. Call release before exiting, since the
// agent waits for open connections.
//
// Its Tools speak to the agent's socket directly. They start a process for each call instead if the
// socket does not answer as expected, if the file /etc/juju-charm-no-socket exists, or if the
// variable JUJU_CHARM_NO_SOCKET is set.
func LocalEnvironment() (env Environment, release func()) {
	tools := &agentTools{getenv: os.Getenv, machine: host.Local()}
	return Environment{Getenv: os.Getenv, Tools: tools, Host: tools.machine}, tools.close
}

// agentTools connects at the first call, so that a coalesced hook never does.
type agentTools struct {
	getenv  func(string) string
	machine host.Host

	mutex  sync.Mutex
	dialed bool
	socket *agentSocket
}

func (t *agentTools) Call(ctx context.Context, call ToolCall) (host.Output, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return host.Output{}, err
	}
	if !t.dialed {
		t.dialed = true
		t.socket = t.dial(ctx)
	}
	if t.socket == nil {
		return t.machine.Runner.Run(ctx, host.Command{Name: call.Name, Args: call.Args, Stdin: call.Stdin, InheritEnv: true})
	}
	out, err := t.socket.call(ctx, call)
	if err != nil {
		// The call may have had its effect, so it is not repeated. Later ones go by process.
		t.socket.close()
		t.socket = nil
	}
	return out, err
}

// dial returns nil if the socket is not to be used.
func (t *agentTools) dial(ctx context.Context) *agentSocket {
	off, _ := afero.Exists(t.machine.FS, noSocketFile)
	if off || t.getenv(noSocketVariable) != "" || t.getenv("JUJU_AGENT_SOCKET_NETWORK") != "unix" {
		return nil
	}
	socket, err := dialAgent(ctx, t.getenv("JUJU_AGENT_SOCKET_ADDRESS"), t.getenv("JUJU_CONTEXT_ID"), t.getenv("JUJU_CHARM_DIR"))
	if err != nil {
		return nil
	}
	return socket
}

func (t *agentTools) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.socket != nil {
		t.socket.close()
		t.socket = nil
	}
}
