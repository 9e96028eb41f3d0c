package juju

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const probeTimeout = 5 * time.Second

// agentSocket is a connection to the unit agent, which serves net/rpc with gob. The framing is
// spelled out here because importing net/rpc would link an HTTP server into every charm.
type agentSocket struct {
	conn           net.Conn
	writer         *bufio.Writer
	encoder        *gob.Encoder
	decoder        *gob.Decoder
	contextID, dir string
	sequence       uint64
}

// gob matches fields by name, so these names are the protocol.
type (
	rpcHeader struct {
		ServiceMethod string
		Seq           uint64
		Error         string
	}
	toolRequest struct {
		ContextId, Dir, CommandName string //nolint:revive // The agent's spelling.
		Args                        []string
		StdinSet                    bool
		Stdin                       []byte
	}
	toolReply struct {
		Code           int
		Stdout, Stderr []byte
	}
)

// dialAgent connects, and checks with a harmless call that the agent speaks this protocol, which
// Juju does not promise to keep.
func dialAgent(ctx context.Context, address, contextID, dir string) (*agentSocket, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err != nil {
		return nil, err
	}
	writer := bufio.NewWriter(conn)
	socket := &agentSocket{conn: conn, writer: writer, encoder: gob.NewEncoder(writer), decoder: gob.NewDecoder(conn), contextID: contextID, dir: dir}
	out, err := socket.call(ctx, ToolCall{Name: "opened-ports", Args: []string{"--format=json"}})
	if err != nil || out.ExitCode != 0 || !json.Valid(out.Stdout) {
		socket.close()
		return nil, cmp.Or(err, errors.New("the agent gave an unexpected answer"))
	}
	return socket, nil
}

// call leaves the connection unusable if it returns an error.
func (s *agentSocket) call(ctx context.Context, call ToolCall) (host.Output, error) {
	stopWatching := context.AfterFunc(ctx, s.close)
	defer stopWatching()
	out, err := s.exchange(call)
	if ctx.Err() != nil {
		return host.Output{}, ctx.Err()
	}
	return out, err
}

func (s *agentSocket) exchange(call ToolCall) (host.Output, error) {
	s.sequence++
	request := toolRequest{ContextId: s.contextID, Dir: s.dir, CommandName: call.Name, Args: call.Args, StdinSet: true, Stdin: call.Stdin}
	if err := s.send(request); err != nil {
		return host.Output{}, err
	}
	var header rpcHeader
	if err := s.decoder.Decode(&header); err != nil {
		return host.Output{}, err
	}
	if header.Seq != s.sequence {
		return host.Output{}, errors.New("the agent answered another call")
	}
	if header.Error != "" {
		// The body is a placeholder. A hook tool's process prints such an error and exits with 1.
		return host.Output{Stderr: []byte(header.Error), ExitCode: 1}, s.decoder.Decode(new(struct{}))
	}
	var reply toolReply
	err := s.decoder.Decode(&reply)
	return host.Output{Stdout: reply.Stdout, Stderr: reply.Stderr, ExitCode: reply.Code}, err
}

func (s *agentSocket) send(request toolRequest) error {
	if err := s.encoder.Encode(rpcHeader{ServiceMethod: "Jujuc.Main", Seq: s.sequence}); err != nil {
		return err
	}
	if err := s.encoder.Encode(request); err != nil {
		return err
	}
	return s.writer.Flush()
}

func (s *agentSocket) close() { _ = s.conn.Close() }
