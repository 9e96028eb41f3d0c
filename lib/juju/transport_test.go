package juju

import (
	"context"
	"errors"
	"net"
	"net/rpc"
	"path/filepath"
	"sync"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
)

// net/rpc serves only exported types.
type (
	Request toolRequest
	Reply   toolReply
)

// socketAgent is served by the real net/rpc, as Juju's agent is.
type socketAgent struct {
	probeAnswer string
	onHang      func()
	finished    chan struct{}

	mutex sync.Mutex
	conn  net.Conn
}

func (s *socketAgent) Main(request Request, reply *Reply) error {
	switch request.CommandName {
	case "opened-ports":
		reply.Stdout = []byte(s.probeAnswer)
	case "echo":
		reply.Stdout = append([]byte(request.ContextId+" "+request.Dir+" "+request.Args[0]+" "), request.Stdin...)
	case "refuse":
		reply.Code = 2
		reply.Stderr = []byte("no")
	case "crash":
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return s.conn.Close()
	case "hang":
		s.onHang()
		<-s.finished
	default:
		return errors.New("unknown command")
	}
	return nil
}

// connect returns tools whose processes all print "process".
func (s *socketAgent) connect(t *testing.T) (*agentTools, map[string]string) {
	address := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", address)
	require.NoError(t, err)
	server := rpc.NewServer()
	require.NoError(t, server.RegisterName("Jujuc", s))
	s.finished = make(chan struct{})
	go func() {
		if conn, err := listener.Accept(); err == nil {
			s.mutex.Lock()
			s.conn = conn
			s.mutex.Unlock()
			server.ServeConn(conn)
		}
	}()
	env := map[string]string{"JUJU_AGENT_SOCKET_NETWORK": "unix", "JUJU_AGENT_SOCKET_ADDRESS": address, "JUJU_CONTEXT_ID": "id", "JUJU_CHARM_DIR": "/charm"}
	tools := &agentTools{getenv: func(key string) string { return env[key] }, machine: host.Host{
		FS: afero.NewMemMapFs(),
		Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
			assert.True(t, cmd.InheritEnv)
			return host.Output{Stdout: []byte("process")}, nil
		}),
	}}
	t.Cleanup(func() {
		close(s.finished)
		tools.close()
		listener.Close()
	})
	return tools, env
}

func callTool(t *testing.T, tools *agentTools, name string) host.Output {
	out, err := tools.Call(t.Context(), ToolCall{Name: name, Args: []string{"a"}, Stdin: []byte("in")})
	require.NoError(t, err)
	return out
}

func TestSocket(t *testing.T) {
	tools, _ := (&socketAgent{probeAnswer: "[]"}).connect(t)
	assert.Equal(t, host.Output{ExitCode: 2, Stderr: []byte("no")}, callTool(t, tools, "refuse"))
	assert.Equal(t, host.Output{ExitCode: 1, Stderr: []byte("unknown command")}, callTool(t, tools, "other"))
	assert.Equal(t, host.Output{Stdout: []byte("id /charm a in")}, callTool(t, tools, "echo"))
}

func TestFallbackToProcesses(t *testing.T) {
	for name, change := range map[string]func(*agentTools, map[string]string){
		"variable": func(_ *agentTools, env map[string]string) { env["JUJU_CHARM_NO_SOCKET"] = "1" },
		"file": func(tools *agentTools, _ map[string]string) {
			_, _ = tools.machine.FS.Create("/etc/juju-charm-no-socket")
		},
		"tcp":       func(_ *agentTools, env map[string]string) { env["JUJU_AGENT_SOCKET_NETWORK"] = "tcp" },
		"no socket": func(_ *agentTools, env map[string]string) { env["JUJU_AGENT_SOCKET_ADDRESS"] += "x" },
	} {
		tools, env := (&socketAgent{probeAnswer: "[]"}).connect(t)
		change(tools, env)
		assert.Equal(t, "process", string(callTool(t, tools, "echo").Stdout), name)
	}
	tools, _ := (&socketAgent{probeAnswer: ""}).connect(t)
	assert.Equal(t, "process", string(callTool(t, tools, "echo").Stdout), "another protocol")
}

func TestInterruptedCallIsNotRepeated(t *testing.T) {
	for _, tool := range []string{"crash", "hang"} {
		ctx, cancel := context.WithCancel(t.Context())
		tools, _ := (&socketAgent{probeAnswer: "[]", onHang: cancel}).connect(t)
		out, err := tools.Call(ctx, ToolCall{Name: tool})
		require.Error(t, err)
		assert.Equal(t, tool == "hang", errors.Is(err, context.Canceled))
		assert.Empty(t, out.Stdout)
		assert.Equal(t, "process", string(callTool(t, tools, "echo").Stdout))
	}
}
