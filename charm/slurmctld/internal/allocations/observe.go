package allocations

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Observe reads what a check goes by. It runs no program if the tree has no allocation. The database is needed only by [Decide].
func Observe(ctx context.Context, h host.Host, store state.Store, tree accounttree.Tree, database slurmdb.Database) Facts {
	f := Facts{Now: h.Clock.Now(), Tree: tree, Database: database, Reading: fact.Known(Reading{})}
	f.Record = Load(h, store)
	if tree.HasAllocation() {
		f.Reading = fact.From(f.read(ctx, slurm.NewClient(h)))
	}
	return f
}

// read asks slurmctld first, since what is spent and what is committed must be of the same moment, which is now.
func (f Facts) read(ctx context.Context, client *slurm.Client) (Reading, error) {
	if f.isPaused() {
		return Reading{}, errTooSlow
	}
	reading, err := readController(ctx, client)
	if err != nil {
		return Reading{}, err
	}
	if len(f.denyingQOS()) > 0 {
		reading.WithoutDefaultTime, err = client.PartitionsWithoutDefaultTime(ctx)
		if err != nil {
			return Reading{}, err
		}
	}
	err = f.readUsage(ctx, client, &reading)
	if errors.Is(err, context.DeadlineExceeded) {
		return Reading{}, errTooSlow
	}
	return reading, err
}

func (f Facts) readUsage(ctx context.Context, client *slurm.Client, reading *Reading) (err error) {
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	var isCurrent bool
	reading.Past, isCurrent = f.past(reading.Parents)
	if !isCurrent {
		reading.Past.Spent, err = f.readPast(ctx, client, reading.Cluster, reading.Past.Until)
		if err != nil {
			return err
		}
	}
	reading.Today, err = client.AccountUsage(ctx, reading.Cluster, slurm.Period{Since: reading.Past.Until, Until: f.Now})
	return err
}

// readPast asks the database once for each time at which a period began.
func (f Facts) readPast(ctx context.Context, client *slurm.Client, cluster string, until time.Time) (map[string]slurm.TRESSeconds, error) {
	since := map[int64]map[string]slurm.TRESSeconds{}
	spent := map[string]slurm.TRESSeconds{}
	for _, account := range f.Tree.Accounts {
		if account.Allocation == nil {
			continue
		}
		began, _ := period(account.Allocation.Renew, f.Now)
		usage, isRead := since[began.Unix()]
		if !isRead {
			var err error
			usage, err = client.AccountUsage(ctx, cluster, slurm.Period{Since: began, Until: until})
			if err != nil {
				return nil, err
			}
			since[began.Unix()] = usage
		}
		if used := usage[account.Name]; len(used) > 0 {
			spent[account.Name] = slurm.TRESSeconds{accounttree.CPU: used[accounttree.CPU], accounttree.GPU: used[accounttree.GPU]}
		}
	}
	return spent, nil
}

// readController reads the counters before the jobs and after them, and keeps the lower. A job that starts or
// ends in between can then make a limit too low until the next check, and never too high.
func readController(ctx context.Context, client *slurm.Client) (reading Reading, err error) {
	before, err := client.Metering(ctx, slurmdb.Root)
	if err != nil {
		return Reading{}, err
	}
	reading.Jobs, err = client.Claims(ctx)
	if err != nil {
		return Reading{}, err
	}
	after, err := client.Metering(ctx, slurmdb.Root)
	if err != nil {
		return Reading{}, err
	}
	reading.Cluster = after.Cluster
	reading.Parents = map[string]string{}
	reading.Counters = map[string]map[string]Counters{}
	reading.addCounters(before)
	reading.addCounters(after)
	if err := reading.findAccounts(ctx, client); err != nil {
		return Reading{}, err
	}
	reading.Backlog, err = client.AccountingBacklog(ctx)
	return reading, err
}

// findAccounts names the account that Slurm charges for each job that is older than its user's association.
// squeue shows no account for such a job, or what its user typed.
func (r *Reading) findAccounts(ctx context.Context, client *slurm.Client) error {
	isMisnamed := func(job slurm.Claim) bool {
		_, isAccount := r.Parents[job.Account]
		return job.Association != 0 && !isAccount
	}
	if !slices.ContainsFunc(r.Jobs, isMisnamed) {
		return nil
	}
	all, err := client.MeteringOfAll(ctx)
	if err != nil {
		return err
	}
	accounts := map[int]string{}
	for _, association := range all.Associations {
		accounts[association.ID] = association.Account
	}
	for i, job := range r.Jobs {
		if isMisnamed(job) {
			r.Jobs[i].Account = accounts[job.Association]
		}
	}
	return nil
}

func (r *Reading) addCounters(metering slurm.Metering) {
	for _, association := range metering.Associations {
		if association.User != "" {
			continue
		}
		r.Parents[association.Account] = association.Parent
		lowest := map[string]Counters{}
		for _, tres := range []string{accounttree.CPU, accounttree.GPU} {
			counters := Counters{Used: association.TRES["GrpTRESMins"][tres].Used, Running: association.TRES["GrpTRESRunMins"][tres].Used}
			earlier, wasRead := r.Counters[association.Account][tres]
			if wasRead && earlier.Used+earlier.Running < counters.Used+counters.Running {
				counters = earlier
			}
			lowest[tres] = counters
		}
		r.Counters[association.Account] = lowest
	}
}
