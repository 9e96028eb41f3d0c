package slurmctld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/accountlist"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/accounts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/allocations"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

func showAccounts(ctx context.Context, unit *juju.Unit, params accountlist.Params) (accountlist.Result, error) {
	f := observeAction(ctx, unit, toDisk)
	if err := cmp.Or(f.whyNoCluster(), f.disk.Err); err != nil {
		return accountlist.Result{Primary: f.primary()}, err
	}
	result, err := f.listAccounts(ctx, unit.Host(), params)
	result.Primary = f.primary()
	return result, err
}

func (f *facts) listAccounts(ctx context.Context, h host.Host, params accountlist.Params) (accountlist.Result, error) {
	globals := f.disk.Conf.Globals
	if globals.Get("AccountingStorageHost") == "" {
		return accountlist.Result{}, errors.New("the cluster has no accounting yet; integrate slurmctld with slurmdbd")
	}
	store := state.Open(h, f.storage.Location())
	record, err := accounts.Stored.Load(store)
	if err != nil {
		return accountlist.Result{}, err
	}
	db, err := slurm.NewClient(h).ReadDatabase(ctx, globals.Get("ClusterName"))
	if err != nil {
		return accountlist.Result{}, fmt.Errorf("cannot read the accounts: %w", err)
	}
	params, refusal, err := params.Check(db)
	if err != nil {
		return refusal, err
	}
	listing := record.List(f.options.Accounts, db)
	known := accountlist.Facts{
		Database: listing.Database, Leaving: listing.Leaving, Globals: globals,
		Text: listing.Text, InForce: accounttree.InForce{Tree: listing.Tree, Members: record.Members},
	}
	if params.Adopt {
		return accountlist.Adopt(known)
	}
	figures := accountlist.ObserveUsage(ctx, h, db.Cluster, f.now)
	balances, err := allocations.Observe(ctx, h, store, listing.Tree, db).Balances()
	figures.Balances = fact.From(balancesInHours(balances, f.now.Location()), err)
	return accountlist.Show(params, known, figures)
}

// balancesInHours gives each renewal in the zone at whose midnight it falls.
func balancesInHours(balances []allocations.Balance, zone *time.Location) map[string][]report.AllocationBalance {
	hours := func(minutes int64) float64 { return accountlist.Hours(60 * minutes) }
	byAccount := map[string][]report.AllocationBalance{}
	for _, b := range balances {
		byAccount[b.Account] = append(byAccount[b.Account], report.AllocationBalance{
			TRES: b.TRES, Budget: hours(b.Budget), Spent: hours(b.Spent), Left: hours(b.Left()), Committed: hours(b.Left() - b.Free()),
			Renews: b.Renews.In(zone),
		})
	}
	return byAccount
}
