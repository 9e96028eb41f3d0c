package exporter

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// usageInterval is the pause between two requests to the database.
	usageInterval = 5 * time.Minute
	// retryInterval follows a failure, so that a restart of slurmdbd leaves only a short gap.
	retryInterval = time.Minute
	// restFactor spares a slow database: no pause is shorter than so many times what the reading took.
	restFactor = 10
	// maxAccounts bounds the series of usage. The accounts that have used the most CPU time are kept.
	maxAccounts = 1000
)

// resourceOf gives the label for each TRES that an allocation can limit.
var resourceOf = map[string]string{"cpu": "cpu", "gres/gpu": "gpu"}

// month is what the accounts have used in this calendar month, each with its sub-accounts.
type month struct {
	// due is when the database may be asked again.
	asked, due time.Time
	// used is nil if the database did not answer, or hides the usage.
	used map[string]slurm.TRESSeconds
}

// RefreshUsage asks the database what the accounts have used, if that is due and the last answer has been scraped.
func (e *Exporter) RefreshUsage(ctx context.Context) {
	if conf := readConf(e.host); !hasAccounting(conf) || conf.KeepsUsagePrivate() {
		e.month.Store(nil)
		return
	}
	asked := e.host.Clock.Now()
	if last := e.month.Load(); last != nil && asked.Before(last.due) {
		return
	}
	if !e.isScraped.Swap(false) {
		e.month.Store(nil)
		return
	}
	pause := usageInterval
	used, err := e.readUsage(ctx, asked)
	if err != nil {
		slog.Warn("cannot read the usage of the accounts", "cause", err)
		pause = retryInterval
	}
	ended := e.host.Clock.Now()
	pause = max(pause, restFactor*ended.Sub(asked))
	e.month.Store(&month{asked: asked, due: ended.Add(pause), used: used})
}

// databaseHidesUsage reports whether slurmdbd would show the exporter too little, which it does without an error.
func databaseHidesUsage(ctx context.Context, h host.Host) (bool, error) {
	out, err := h.Run(ctx, host.Command{Name: "sacctmgr", Args: []string{"show", "config"}, Timeout: requestTimeout})
	// slurmdbd's settings come after those of slurm.conf.
	var private string
	for line := range strings.Lines(string(out)) {
		if strings.HasPrefix(line, "PrivateData ") {
			private = line
		}
	}
	return strings.Contains(private, "usage") || strings.Contains(private, "jobs") || strings.Contains(private, "users"), err
}

// readUsage returns nil if the usage is hidden.
func (e *Exporter) readUsage(ctx context.Context, now time.Time) (map[string]slurm.TRESSeconds, error) {
	if isHidden, err := databaseHidesUsage(ctx, e.host); err != nil || isHidden {
		return nil, err
	}
	client := slurm.NewClient(e.host)
	first := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
	used, err := client.AccountUsage(ctx, e.cluster, slurm.Period{Since: first, Until: now})
	if err != nil {
		return nil, err
	}
	known, err := client.AccountParents(ctx, e.cluster)
	if err != nil {
		return nil, err
	}
	// A job that is older than its user's association has whatever the user typed as its account.
	maps.DeleteFunc(used, func(account string, _ slurm.TRESSeconds) bool {
		_, isAccount := known[account]
		return !isAccount
	})
	return largest(used), nil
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
