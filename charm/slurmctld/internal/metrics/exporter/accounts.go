package exporter

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// usageInterval is the pause between two requests to the database.
	usageInterval = 5 * time.Minute
	// maxAccounts bounds the series of usage. The accounts that have used the most CPU time are kept.
	maxAccounts = 1000
)

// resourceOf gives the label for each TRES that an allocation can limit.
var resourceOf = map[string]string{"cpu": "cpu", "gres/gpu": "gpu"}

// month is what the accounts have used in this calendar month, each with its sub-accounts.
type month struct {
	asked time.Time
	// used is nil if the database did not answer.
	used map[string]slurm.TRESSeconds
}

// RefreshUsage asks the database what the accounts have used, unless it has answered within usageInterval.
func (e *Exporter) RefreshUsage(ctx context.Context) {
	if !hasAccounting(readConf(e.host)) {
		e.month.Store(nil)
		return
	}
	now := e.host.Clock.Now()
	if last := e.month.Load(); last.isFresh(now) {
		return
	}
	first := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
	used, err := slurm.NewClient(e.host).AccountUsage(ctx, e.cluster, slurm.Period{Since: first, Until: now})
	if err != nil {
		slog.Warn("cannot read the usage of the accounts", "cause", err)
		e.month.Store(&month{asked: now})
		return
	}
	e.month.Store(&month{asked: now, used: largest(used)})
}

// isFresh retries a failure sooner, so that a restart of slurmdbd leaves only a short gap.
func (m *month) isFresh(now time.Time) bool {
	switch {
	case m == nil:
		return false
	case m.used == nil:
		return now.Sub(m.asked) < time.Minute
	}
	return now.Sub(m.asked) < usageInterval
}

// largest always has root, so that a cluster that has run nothing shows 0.
func largest(used map[string]slurm.TRESSeconds) map[string]slurm.TRESSeconds {
	accounts := slices.SortedFunc(maps.Keys(used), func(a, b string) int {
		return cmp.Or(cmp.Compare(used[b]["cpu"], used[a]["cpu"]), cmp.Compare(a, b))
	})
	kept := map[string]slurm.TRESSeconds{slurmdb.Root: used[slurmdb.Root]}
	for _, account := range accounts[:min(len(accounts), maxAccounts)] {
		kept[account] = used[account]
	}
	return kept
}

func (m *month) describe(gauge gauge, now time.Time) {
	if m == nil || m.used == nil {
		return
	}
	gauge("account_usage_age_seconds", "Time since the usage of the accounts was read.", now.Sub(m.asked).Seconds())
	const help = "CPU or GPU time that an account and its sub-accounts have used in this calendar month."
	for account, used := range m.used {
		gauge("account_usage_seconds", help, float64(used["cpu"]), "account", account, "resource", "cpu")
		gauge("account_usage_seconds", help, float64(used.GPUs()), "account", account, "resource", "gpu")
		gauge("account_memory_byte_seconds", "Memory multiplied by time, in the same way.", float64(used["mem"])*(1<<20), "account", account)
	}
}

func describeAllocations(gauge gauge, counts *metrics.ClusterFigures, now time.Time) {
	if len(counts.Allocations) == 0 {
		return
	}
	gauge("allocation_age_seconds", "Time since the allocations were read.", now.Sub(counts.AllocationsRead).Seconds())
	for _, allocation := range counts.Allocations {
		labels := []string{"account", allocation.Account, "resource", resourceOf[allocation.TRES]}
		gauge("allocation_budget_seconds", "CPU or GPU time that an account is given for each period.", float64(allocation.Budget*60), labels...)
		gauge("allocation_spent_seconds", "What jobs have used of an allocation in this period.", float64(allocation.Spent*60), labels...)
		gauge("allocation_committed_seconds", "What running jobs may still use of an allocation.", float64(allocation.Committed*60), labels...)
		if !allocation.Renews.IsZero() {
			gauge("allocation_renewal_timestamp_seconds", "When an allocation starts afresh.", float64(allocation.Renews.Unix()), labels...)
		}
	}
}
