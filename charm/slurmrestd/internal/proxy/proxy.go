// Package proxy serves HTTPS in front of slurmrestd, which has no TLS of its own before Slurm 25.05.
package proxy

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// maxConnections bounds the memory. Further clients wait in the kernel's queue.
	maxConnections = 1024
	// headerTimeout also limits the TLS handshake.
	headerTimeout = 10 * time.Second
	// transferTimeout limits the rest of a request, and then its answer. A query of the accounting database can be slow.
	transferTimeout = 30 * time.Minute
	idleTimeout     = 30 * time.Second
	// stopTimeout is how long the requests under way may take once the proxy is told to stop.
	stopTimeout = 20 * time.Second
)

// Serve passes each request from the listener to the slurmrestd at a Unix socket, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, certificate tls.Certificate, socket string) error {
	server := &http.Server{
		Handler:           forwardTo(socket),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
	}
	// HTTP/2 is not offered: its requests need not state their length, and slurmrestd refuses those that do not.
	secured := tls.NewListener(netutil.LimitListener(listener, maxConnections), &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(secured) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	return server.Shutdown(stopping)
}

func forwardTo(socket string) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "http", Host: "slurmrestd"})
			// The library would drop the parts of a query that it cannot parse, which are for slurmrestd to judge.
			request.Out.URL.RawQuery = request.In.URL.RawQuery
			// The proxy's own server has already answered Expect: 100-continue.
			request.Out.Header.Del("Expect")
		},
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", socket)
			},
			// slurmrestd keeps a user's credentials with the connection, so no two requests share one.
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		ErrorHandler: func(response http.ResponseWriter, _ *http.Request, err error) {
			slog.Warn("slurmrestd does not answer", "cause", err)
			http.Error(response, "slurmrestd does not answer", http.StatusBadGateway)
		},
	}
}
