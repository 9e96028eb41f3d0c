// Package exporter serves a cluster's metrics to Prometheus. It reads Slurm on an interval of its own,
// since passes stop while Juju is down, and answers each scrape from memory.
package exporter

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	// interval is the pause between two readings.
	interval = 30 * time.Second

	// These bound the memory that clients can make the exporter use. Further connections wait in the kernel's queue.
	maxConnections = 32
	maxScrapes     = 4
	maxHeaderBytes = 8 << 10
	// clientTimeout is for reading a request, and again for writing the answer. It is Prometheus's default for a scrape.
	clientTimeout = 10 * time.Second
)

// Exporter holds the latest reading.
type Exporter struct {
	host    host.Host
	cluster string
	started time.Time
	latest  atomic.Pointer[snapshot]
	// month is nil until the database has been asked.
	month atomic.Pointer[month]
	// isScraped is set if anyone has scraped since the database was last asked.
	isScraped atomic.Bool
}

type snapshot struct {
	// asked is unset on a unit that has no slurm.conf. slurm is nil if slurmctld did not answer.
	asked bool
	slurm *reading
	// answered is when slurmctld last answered. Until it first does, it is when the exporter started.
	answered time.Time
	pass     metrics.Figures
}

// New returns an exporter that has read nothing yet.
func New(h host.Host, cluster string) *Exporter {
	e := &Exporter{host: h, cluster: cluster, started: h.Clock.Now()}
	e.latest.Store(&snapshot{answered: e.started})
	return e
}

// Serve listens at host:port until that fails.
func (e *Exporter) Serve(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	go e.repeat(ctx, e.Refresh)
	// A slow database must not delay the reading of slurmctld.
	go e.repeat(ctx, e.RefreshUsage)
	return e.ServeOn(listener)
}

func (e *Exporter) repeat(ctx context.Context, refresh func(context.Context)) {
	for {
		refresh(ctx)
		if err := e.host.Clock.Sleep(ctx, interval); err != nil {
			return
		}
	}
}

// ServeOn answers scrapes until the listener is closed.
func (e *Exporter) ServeOn(listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", e.Handler())
	server := &http.Server{Handler: mux, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, MaxHeaderBytes: maxHeaderBytes}
	// An idle connection would count against maxConnections, and could keep a scrape waiting.
	server.SetKeepAlivesEnabled(false)
	return server.Serve(netutil.LimitListener(listener, maxConnections))
}

// Refresh reads Slurm, and the figures of the last pass.
func (e *Exporter) Refresh(ctx context.Context) {
	next := &snapshot{answered: e.latest.Load().answered}
	// Without a slurm.conf, Slurm's clients would search DNS for a controller.
	next.asked = machine.Exists(e.host, paths.SlurmConf)
	if next.asked {
		if reading, err := readSlurm(ctx, e.host); err == nil {
			next.slurm = reading
			next.answered = e.host.Clock.Now()
		} else {
			slog.Warn("cannot read Slurm", "cause", err)
		}
	}
	// A reboot removes the figures until the next pass. The age of the last pass then counts from the exporter's
	// start.
	data, _ := e.host.ReadFile(metrics.FiguresPath)
	if err := json.Unmarshal(data, &next.pass); err != nil {
		next.pass = metrics.Figures{Ended: e.started, Primary: next.asked}
	}
	if next.pass.Cluster != nil && readConf(e.host).KeepsUsagePrivate() {
		next.pass.Cluster.Allocations = nil
	}
	e.latest.Store(next)
}

// Handler answers a scrape.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(func(metrics chan<- prometheus.Metric) {
		gauge := func(name, help string, value float64, pairs ...string) {
			labels := prometheus.Labels{"slurm_cluster": e.cluster}
			for pair := range slices.Chunk(pairs, 2) {
				labels[pair[0]] = pair[1]
			}
			desc := prometheus.NewDesc("muster_"+name, help, nil, labels)
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value); err == nil {
				metrics <- metric
			}
		}
		e.isScraped.Store(true)
		latest := e.latest.Load()
		now := e.host.Clock.Now()
		latest.describeSlurm(gauge, now)
		latest.describePass(gauge, now)
		e.month.Load().describe(gauge, now)
	}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// collector is an unchecked Prometheus collector. It describes no metrics in advance, since they depend on the
// reading.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)           {}
func (c collector) Collect(metrics chan<- prometheus.Metric) { c(metrics) }
