package exporter

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
)

// countingListener notes the most connections that were open at once.
type countingListener struct {
	net.Listener
	open, most atomic.Int32
}

type countedConn struct {
	net.Conn
	closed   atomic.Bool
	listener *countingListener
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.most.Store(max(l.most.Load(), l.open.Add(1)))
	return &countedConn{Conn: conn, listener: l}, nil
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.listener.open.Add(-1)
	}
	return c.Conn.Close()
}

func serve(t *testing.T) *countingListener {
	inner, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { inner.Close() })
	listener := &countingListener{Listener: inner}
	go func() { _ = New(host.Host{Clock: &machinetest.Clock{}}, "c").ServeOn(listener) }()
	return listener
}

func TestConnectionsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	listener := serve(t)
	var clients []net.Conn
	for range 2 * maxConnections {
		client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		require.NoError(t, err)
		clients = append(clients, client)
	}
	require.Eventually(t, func() bool { return listener.open.Load() >= maxConnections }, time.Minute, time.Millisecond)
	for _, client := range clients {
		fmt.Fprint(client, "GET /metrics HTTP/1.1\r\nHost: exporter\r\n\r\n")
		answer, err := io.ReadAll(client)
		require.NoError(t, err)
		assert.Contains(t, string(answer), "muster_exporter_up")
		client.Close()
	}
	assert.EqualValues(t, maxConnections, listener.most.Load())
}

func TestAnOversizedRequestIsRefused(t *testing.T) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+serve(t).Addr().String()+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Cookie", strings.Repeat("x", 2*maxHeaderBytes))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, response.StatusCode)
}
