package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmrestd/internal/proxy"
)

// rig is a proxy in front of a server that echoes each request.
type rig struct {
	address     string
	client      *http.Client
	backend     *httptest.Server
	connections atomic.Int32
}

func newRig(t *testing.T) *rig {
	r := &rig{}
	socket := filepath.Join(t.TempDir(), "s")
	inner, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	require.NoError(t, err)
	echo := http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintln(response, request.RequestURI, request.Header.Get("X-Slurm-User-Token"), request.ContentLength, string(body))
	})
	r.backend = &httptest.Server{Listener: inner, Config: &http.Server{Handler: echo, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			r.connections.Add(1)
		}
	}}}
	r.backend.Start()
	t.Cleanup(r.backend.Close)

	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	t.Cleanup(lender.Close)
	r.client = lender.Client()
	outer, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.address = outer.Addr().String()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- proxy.Serve(ctx, outer, lender.TLS.Certificates[0], socket) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-ended)
	})
	return r
}

func (r *rig) post(t *testing.T, scheme, token string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, scheme+"://"+r.address+"/slurm/jobs?a=1;b=2", strings.NewReader("{}"))
	require.NoError(t, err)
	request.Header.Set("X-Slurm-User-Token", token)
	response, err := r.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func TestEachRequestArrivesWholeOnAConnectionOfItsOwn(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, "200 /slurm/jobs?a=1;b=2 alice 2 {}", r.post(t, "https", "alice"))
	assert.Equal(t, "200 /slurm/jobs?a=1;b=2 bob 2 {}", r.post(t, "https", "bob"))
	assert.EqualValues(t, 2, r.connections.Load())
}

func TestPlainHTTPIsNotPassedOn(t *testing.T) {
	r := newRig(t)
	assert.NotContains(t, r.post(t, "http", "alice"), "alice")
	assert.Zero(t, r.connections.Load())
}

func TestAStoppedSlurmrestdIsNamed(t *testing.T) {
	r := newRig(t)
	r.backend.Close()
	assert.Equal(t, "502 slurmrestd does not answer", r.post(t, "https", "alice"))
}
