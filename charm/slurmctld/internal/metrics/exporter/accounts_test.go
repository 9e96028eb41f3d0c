package exporter_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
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

// accounted is an exporter whose database has rolled everything up, and gives the lines in charged.
type accounted struct {
	*exporter.Exporter
	t        *testing.T
	files    afero.Fs
	clock    *stoppedClock
	charged  string
	accounts string
	config   string
	takes    time.Duration
	isDown   bool
	requests int
}

func newAccounted(t *testing.T) *accounted {
	a := &accounted{t: t, files: afero.NewMemMapFs(), clock: &stoppedClock{now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.Local)}}
	a.accounts = "/\n/physics/\n"
	a.Exporter = exporter.New(host.Host{FS: a.files, Clock: a.clock, Runner: host.RunnerFunc(a.run)}, "c")
	a.write("/etc/slurm/slurm.conf", "ClusterName=c\nAccountingStorageType=accounting_storage/slurmdbd\n")
	a.scrape()
	return a
}

func (a *accounted) run(_ context.Context, cmd host.Command) (host.Output, error) {
	a.requests++
	a.clock.now = a.clock.now.Add(a.takes)
	switch {
	case a.isDown:
		return host.Output{ExitCode: 1}, nil
	case slices.Contains(cmd.Args, "AccountUtilizationByUser"):
		return host.Output{Stdout: []byte(a.charged)}, nil
	case slices.Contains(cmd.Args, "config"):
		return host.Output{Stdout: []byte(a.config)}, nil
	case cmd.Name == "sacctmgr":
		return host.Output{Stdout: []byte(a.accounts)}, nil
	case cmd.Name == "sreport":
		return host.Output{Stdout: []byte("1\n")}, nil
	}
	return host.Output{}, nil
}

func (a *accounted) write(path, text string) {
	require.NoError(a.t, afero.WriteFile(a.files, path, []byte(text), 0o644))
}

func (a *accounted) scrape() string {
	response := httptest.NewRecorder()
	a.Handler().ServeHTTP(response, httptest.NewRequestWithContext(a.t.Context(), "GET", "/metrics", nil))
	return strings.NewReplacer(`{slurm_cluster="c"}`, "", `,slurm_cluster="c"`, "", `"`, "").Replace(response.Body.String())
}

func TestUsageIsReadSeldomAndNeverInAScrape(t *testing.T) {
	a := newAccounted(t)
	a.charged = "cpu|7200||root\ncpu|7200||physics\nmem|10||physics\ngres/gpu|60||physics\n"
	a.RefreshUsage(t.Context())
	asked := a.requests
	a.clock.now = a.clock.now.Add(4 * time.Minute)
	a.RefreshUsage(t.Context())
	for _, line := range []string{
		"account_usage_seconds{account=physics,resource=cpu} 7200", "account_usage_seconds{account=physics,resource=gpu} 60",
		"account_usage_seconds{account=root,resource=cpu} 7200", "account_memory_byte_seconds{account=physics} 1.048576e+07",
		"account_usage_age_seconds 240",
	} {
		assert.Contains(t, a.scrape(), "\nmuster_"+line+"\n")
	}
	assert.Equal(t, asked, a.requests)

	a.isDown = true
	a.clock.now = a.clock.now.Add(time.Minute)
	a.RefreshUsage(t.Context())
	assert.NotContains(t, a.scrape(), "muster_account_", "unknown is not 0")

	a.isDown = false
	a.clock.now = a.clock.now.Add(time.Minute)
	a.RefreshUsage(t.Context())
	assert.Contains(t, a.scrape(), "muster_account_usage_seconds")

	a.write("/etc/slurm/slurm.conf", "")
	asked = a.requests
	a.RefreshUsage(t.Context())
	assert.NotContains(t, a.scrape(), "muster_account_")
	assert.Equal(t, asked, a.requests, "a cluster without accounting asks nothing")
}

func TestOnlyTheLargestAccountsHaveSeries(t *testing.T) {
	a := newAccounted(t)
	for i := range 1200 {
		a.charged += fmt.Sprintf("cpu|%d||a%d\n", i+1, i)
		a.accounts += fmt.Sprintf("/a%d/\n", i)
	}
	a.RefreshUsage(t.Context())
	shown := a.scrape()
	assert.Equal(t, 1001, strings.Count(shown, "resource=cpu"))
	assert.Contains(t, shown, "account=a200,")
	assert.NotContains(t, shown, "account=a199,")
}

func TestAllocationsComeFromThePass(t *testing.T) {
	a := newAccounted(t)
	a.clock.now = time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	a.write(metrics.FiguresPath, `{"ended": "2026-01-01T23:59:00Z", "cluster": {"allocations-read": "2026-01-01T23:58:00Z", "allocations": [
		{"account": "physics", "tres": "cpu", "budget": 60, "spent": 55, "committed": 2, "renews": "2026-02-01T00:00:00Z"},
		{"account": "grant", "tres": "gres/gpu", "budget": 10}]}}`)
	a.Refresh(t.Context())
	shown := a.scrape()
	for _, line := range []string{
		"budget_seconds{account=physics,resource=cpu} 3600", "spent_seconds{account=physics,resource=cpu} 3300",
		"committed_seconds{account=physics,resource=cpu} 120", "renewal_timestamp_seconds{account=physics,resource=cpu} 1.769904e+09",
		"budget_seconds{account=grant,resource=gpu} 600", "age_seconds 120",
	} {
		assert.Contains(t, shown, "\nmuster_allocation_"+line+"\n")
	}
	assert.NotContains(t, shown, "renewal_timestamp_seconds{account=grant")

	a.write("/etc/slurm/slurm.conf", "ClusterName=c\nAccountingStorageType=accounting_storage/slurmdbd\nPrivateData=jobs,Usage\n")
	a.Refresh(t.Context())
	a.RefreshUsage(t.Context())
	assert.NotContains(t, a.scrape(), "account=", "the site keeps usage from its users")
}

func TestAnExporterThatNobodyScrapesLeavesTheDatabaseAlone(t *testing.T) {
	a := newAccounted(t)
	a.RefreshUsage(t.Context())
	asked := a.requests
	a.clock.now = a.clock.now.Add(time.Hour)
	a.RefreshUsage(t.Context())
	assert.Equal(t, asked, a.requests)
	assert.NotContains(t, a.scrape(), "muster_account_", "the figures are an hour old")
	a.RefreshUsage(t.Context())
	assert.Contains(t, a.scrape(), "muster_account_usage_seconds")
}

func TestASlowDatabaseIsGivenARest(t *testing.T) {
	a := newAccounted(t)
	a.isDown = true
	a.takes = 5 * time.Minute
	a.RefreshUsage(t.Context())
	asked := a.requests
	a.scrape()
	a.clock.now = a.clock.now.Add(45 * time.Minute)
	a.RefreshUsage(t.Context())
	assert.Equal(t, asked, a.requests)
}

func TestOnlyAnAccountOfTheDatabaseBecomesALabel(t *testing.T) {
	a := newAccounted(t)
	a.charged = "cpu|60||physics\ncpu|60||what alice typed\n"
	a.RefreshUsage(t.Context())
	assert.Contains(t, a.scrape(), "account=physics")
	assert.NotContains(t, a.scrape(), "alice")
}

func TestUsageThatSlurmdbdHidesIsNotZero(t *testing.T) {
	a := newAccounted(t)
	a.config = "PrivateData            = none\n\nSlurmDBD configuration:\nPrivateData            = jobs\n"
	a.RefreshUsage(t.Context())
	assert.NotContains(t, a.scrape(), "muster_account_")
}
