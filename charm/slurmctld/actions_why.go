package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/accounts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/allocations"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/why"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func showWhy(ctx context.Context, unit *juju.Unit, params why.Params) (why.Result, error) {
	job, err := params.Ref()
	if err != nil {
		return why.Refuse(err)
	}
	f := observeAction(ctx, unit, toSlurm)
	if err := f.whyNoCluster(); err != nil {
		return why.Result{Primary: f.primary()}, err
	}
	h := unit.Host()
	known, err := f.forWhy(h)
	if err != nil {
		return why.Result{}, err
	}
	read := why.Observe(ctx, h, known, job)
	known.Allocations = readAllocations(ctx, h, state.Open(h, f.storage.Location()), known.Accounts, read.IsShortOfBudget())
	answer, err := why.Explain(read, known)
	if err != nil {
		return why.Refuse(err)
	}
	result, err := why.Show(answer)
	result.Primary = f.primary()
	return result, err
}

func (f *facts) forWhy(h host.Host) (known why.Cluster, err error) {
	if f.disk.Err != nil {
		return known, f.disk.Err
	}
	good := f.disk.LastGood()
	known = why.Cluster{
		Now: f.now, Application: f.unit.App, Primary: f.primary(), Slurm: &f.slurm, Accounting: good.Accounting != "", LogFile: good.LogFile(),
	}
	// The history only adds to what Slurm tells.
	known.Events, _ = f.readEvents(h)
	tree, fault, err := accounts.TreeInForce(state.Open(h, f.storage.Location()), f.options.Accounts)
	known.Accounts = tree
	known.IsAccountsBad = fault != nil
	if err != nil || !f.slurm.Known {
		return known, err
	}
	c, err := f.planCluster()
	if err != nil {
		return known, err
	}
	known.Nodes = c.nodes.Nodes
	known.Stranded = c.nodes.Stranded
	known.Joining = c.compute.UndecidedUnits
	known.IsQueueClosed = f.slurm.Loaded.Closed() || f.backups.Queue.Partitions != nil
	known.EnforcementWaits = c.wanted.Values.Accounts.Stage == conffile.EnforcementWaits
	for _, spec := range c.wanted.Partitions() {
		if spec.State == slurm.PartitionInactive {
			known.ClosedBySettings = append(known.ClosedBySettings, spec.Name)
		}
	}
	for _, application := range c.compute.Applications {
		if !application.Partition.None {
			known.Applications = append(known.Applications, application.Name)
		}
	}
	return known, nil
}

// readAllocations gives the figures of the last check, which are at most minutes old. Adding usage up afresh can take seconds.
func readAllocations(ctx context.Context, h host.Host, store state.Store, tree accounttree.Tree, afresh bool) (read []why.Allocation) {
	// An allocation that has no figures is reported as unknown.
	record := allocations.Load(h, store)
	balances := record.Balances
	if afresh {
		if fresh, err := allocations.Observe(ctx, h, store, tree, slurmdb.Database{}).Balances(); err == nil {
			balances = fresh
		}
	}
	for _, b := range balances {
		read = append(read, why.Allocation{
			Account: b.Account, TRES: b.TRES, Budget: b.Budget, Left: b.Left(), Free: b.Free(), Debt: max(b.Spent+b.Committed-b.Budget, 0),
			Queued: b.Queued, Renews: b.Renews, AdmitsUntimed: b.AdmitsUntimed(),
		})
	}
	return read
}
