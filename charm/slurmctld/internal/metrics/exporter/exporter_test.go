package exporter_test

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics/exporter"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	sinfo = `g1|all|mixed|8/56/0/64|1000|250|gpu:a100:3(S:0-1),gpu:t4:1,shard:8|gpu:a100:2(IDX:0,2),gpu:t4:0(IDX:N/A),shard:0|
g1|gpu|mixed|8/56/0/64|1000|250|gpu:a100:3(S:0-1),gpu:t4:1,shard:8|gpu:a100:2(IDX:0,2),gpu:t4:0(IDX:N/A),shard:0|
g2|all|mixed+drain|1/0/3/4|100|10|gpu:2|gpu:(null):1(IDX:0)|
n1|all|down+not_responding|0/0/4/4|100|0|(null)|(null)|
`
	squeue = `RUNNING|N/A|None|gpu|
PENDING|1-99:2,200%5|JobArrayTaskLimit|all,gpu|
PENDING|N/A|ReqNodeNotAvail, UnavailableNodes:n1|all|
PENDING|N/A|Nodes required for job are DOWN, DRAINED or reserved|all|
PENDING|N/A|see ticket 4711|gone|
COMPLETED|3|None|all|
`
)

type stoppedClock struct {
	host.Clock
	now time.Time
}

func (c *stoppedClock) Now() time.Time { return c.now }

func TestScrapeShowsTheLatestReading(t *testing.T) {
	clock := &stoppedClock{now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}
	outputs := map[string]string{"sinfo": sinfo, "squeue": squeue}
	requests := 0
	h := host.Host{FS: afero.NewMemMapFs(), Clock: clock, Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		requests++
		if outputs[cmd.Name] == "" {
			return host.Output{ExitCode: 1}, nil
		}
		return host.Output{Stdout: []byte(outputs[cmd.Name])}, nil
	})}
	e := exporter.New(h, "c")
	scrape := func() string {
		response := httptest.NewRecorder()
		e.Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil))
		return strings.NewReplacer(`slurm_cluster="c",`, "", `{slurm_cluster="c"}`, "", `,slurm_cluster="c"`, "", `"`, "").Replace(response.Body.String())
	}
	e.Refresh(t.Context())
	assert.NotContains(t, scrape(), "muster_slurm_up", "a standby has no slurm.conf")

	require.NoError(t, afero.WriteFile(h.FS, "/etc/slurm/slurm.conf", nil, 0o644))
	require.NoError(t, afero.WriteFile(h.FS, metrics.FiguresPath, []byte(`{"version": 1, "ended": "2026-01-01T23:59:00Z", "took": 250000000, "primary": true,
		"cluster": {"phases": {"draining": 1}, "out": {"health": 2}, "blocked-since": "2026-01-01T00:00:00Z", "stranded": 3, "rejected": 4}}`), 0o644))
	e.Refresh(t.Context())
	shown := scrape()
	for line := range strings.Lines(`nodes{state=mixed} 1
nodes{state=draining} 1
partition_nodes{partition=all,state=down} 1
cpus{state=allocated} 9
cpus{state=idle} 56
cpus{state=unavailable} 7
partition_memory_bytes{partition=gpu,state=allocated} 2.62144e+08
gpus{state=allocated} 3
gpus{state=idle} 2
gpus{state=unavailable} 1
jobs{partition=gpu,reason=,state=running} 1
jobs{partition=all,reason=,state=running} 0
jobs{partition=all,reason=JobArrayTaskLimit,state=pending} 51
jobs{partition=all,reason=ReqNodeNotAvail,state=pending} 1
jobs{partition=all,reason=NodesUnavailable,state=pending} 1
jobs{partition=,reason=Other,state=pending} 1
slurm_up 1
last_pass_age_seconds 60
last_pass_duration_seconds 0.25
phase_nodes{phase=draining} 1
out_of_service_nodes{cause=health} 2
blocked_removal_age_seconds 86400
stranded_jobs 3
rejected_settings 4
`) {
		assert.Contains(t, shown, "\nmuster_"+line)
	}
	assert.Equal(t, 2, requests, "a scrape asks Slurm nothing")

	assert.NotContains(t, shown, "muster_accounting")

	conf := "ClusterName=c\nAccountingStorageType=accounting_storage/slurmdbd\nMaxDBDMsgs=500000\n"
	require.NoError(t, afero.WriteFile(h.FS, "/etc/slurm/slurm.conf", []byte(conf), 0o644))
	require.NoError(t, afero.WriteFile(h.FS, metrics.FiguresPath, []byte(`{"ended": "2026-01-01T23:59:00Z", "cluster": {"accounting": true, "disk-low": true}}`), 0o644))
	outputs["sdiag"] = "Agent queue size:     0\nDBD Agent queue size: 1234\n"
	e.Refresh(t.Context())
	for _, line := range []string{"accounting_backlog 1234", "accounting_backlog_limit 500000", "accounting_up 0", "state_disk_low 1"} {
		assert.Contains(t, scrape(), "\nmuster_"+line+"\n")
	}

	delete(outputs, "squeue")
	clock.now = clock.now.Add(time.Minute)
	e.Refresh(t.Context())
	assert.Contains(t, scrape(), "\nmuster_slurm_up 0\n")
	assert.Contains(t, scrape(), "\nmuster_slurm_reading_age_seconds 60\n")
	assert.NotContains(t, scrape(), "muster_nodes", "no stale figure")
}
