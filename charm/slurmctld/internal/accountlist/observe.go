// Package accountlist answers the action accounts: the tree as the database has it, and the option that would describe it.
// It changes nothing.
package accountlist

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Facts is what both of the action's answers follow from.
type Facts struct {
	// Database lacks the limits that Muster keeps for allocations and for records that are leaving.
	Database slurmdb.Database
	Leaving  map[slurmdb.ID]bool
	// Text is the option in force.
	Text    string
	InForce accounttree.InForce
	// Globals are the keys of slurm.conf.
	Globals slurmconf.Params
}

// Figures are what the tree shows beside the database's own values.
type Figures struct {
	Since time.Time
	Used  fact.Of[map[string]slurm.TRESSeconds]
	// Balances are by account.
	Balances fact.Of[map[string][]report.AllocationBalance]
}

// ObserveUsage reads what each account has used in this month.
func ObserveUsage(ctx context.Context, h host.Host, cluster string, now time.Time) Figures {
	month := slurm.Period{Since: time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location()), Until: now}
	return Figures{Since: month.Since, Used: fact.From(slurm.NewClient(h).AccountUsage(ctx, cluster, month))}
}
