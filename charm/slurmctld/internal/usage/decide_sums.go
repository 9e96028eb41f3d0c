package usage

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// amounts counts CPUs, MiB of memory and GPUs, each multiplied by seconds.
type amounts struct{ cpu, memory, gpu int64 }

func amountsOf(t slurm.TRESSeconds) amounts { return amounts{t["cpu"], t["mem"], t.GPUs()} }

func (a amounts) plus(b amounts) amounts {
	return amounts{a.cpu + b.cpu, a.memory + b.memory, a.gpu + b.gpu}
}

func (a amounts) minus(b amounts) amounts { return a.plus(amounts{-b.cpu, -b.memory, -b.gpu}) }

// wherePositive keeps the resources of which guide has more than zero.
func (a amounts) wherePositive(guide amounts) amounts {
	keep := func(amount, guide int64) int64 {
		if guide > 0 {
			return amount
		}
		return 0
	}
	return amounts{keep(a.cpu, guide.cpu), keep(a.memory, guide.memory), keep(a.gpu, guide.gpu)}
}

func (a amounts) sums() report.UsageSums {
	return report.UsageSums{
		CPU:    report.ResourceUsage{Allocated: a.cpu},
		Memory: report.ResourceUsage{Allocated: a.memory},
		GPU:    report.ResourceUsage{Allocated: a.gpu},
	}
}

// tally adds up the answer to a question. Its size depends on the names, and not on the number of jobs.
type tally struct {
	Question
	parents slurm.AccountParents
	table   report.UsageTable
	usage   report.Usage
	// recorded is what job records show of the hours that are rolled up, whatever the filters.
	recorded map[slurm.Charged]amounts
	// unended holds the numbers of the jobs in the rows whose record has no end.
	unended map[uint32]bool
}

func newTally(q Question, parents slurm.AccountParents) *tally {
	return &tally{Question: q, parents: parents, table: report.UsageTable{}, recorded: map[slurm.Charged]amounts{}, unended: map[uint32]bool{}}
}

// allowsAccount takes an account in the filter to include its sub-accounts.
func (t *tally) allowsAccount(account string) bool {
	return len(t.accounts) == 0 || slices.ContainsFunc(t.parents.Lineage(account), t.accounts.allows)
}

func (t *tally) wants(job slurm.JobUsage) bool {
	return t.users.allows(job.User) && t.partitions.allows(job.Partition) && t.allowsAccount(job.Account)
}

func (t *tally) add(charged slurm.Charged, partition string, sums report.UsageSums) {
	var names report.UsageNames
	for _, by := range t.by {
		switch by {
		case report.ByAccount:
			names.Account = charged.Account
		case report.ByUser:
			names.User = charged.User
		case report.ByPartition:
			names.Partition = partition
		}
	}
	t.table.Add(names, sums)
}

func (t *tally) addJobs(window slurm.JobWindow, isRolledUp bool) {
	for _, job := range window.Jobs {
		allocated := amountsOf(job.Allocated())
		if isRolledUp && job.HasAssociation {
			t.recorded[job.Charged] = t.recorded[job.Charged].plus(allocated)
		}
		if !t.wants(job) {
			continue
		}
		sums := allocated.sums()
		if !job.Start.Before(window.Since) || window.Since.Equal(t.period.Since) {
			sums.Jobs = 1
		}
		if job.End.IsZero() {
			t.unended[job.Number] = true
		} else {
			sums.EndedJobs = sums.Jobs
		}
		if !job.HasAssociation {
			t.usage.WithoutAssociation += allocated.cpu
		}
		t.add(job.Charged, job.Partition, sums)
	}
}

func (t *tally) addGathered(job slurm.Gathered) {
	measured := func(e slurm.Efficiency) report.ResourceUsage {
		return report.ResourceUsage{Measured: e.Allocated, Used: e.Used}
	}
	t.add(job.Charged, job.Partition, report.UsageSums{CPU: measured(job.CPU), Memory: measured(job.Memory), GPU: measured(job.GPU)})
}

// unrecorded is what sreport charges to each account beyond its job records.
type unrecorded struct {
	byAccount map[string]amounts
	// total is the whole cluster's. Where it is negative, records have arrived since the roll-up, and they are right.
	total amounts
}

// compare takes sreport's sums, in which an account includes its sub-accounts.
func (t *tally) compare(charges map[string]slurm.TRESSeconds) unrecorded {
	own := map[string]amounts{}
	for account, charged := range charges {
		own[account] = own[account].plus(amountsOf(charged))
		if parent := t.parents[account]; parent != "" {
			own[parent] = own[parent].minus(amountsOf(charged))
		}
	}
	for charged, recorded := range t.recorded {
		own[charged.Account] = own[charged.Account].minus(recorded)
	}
	rest := unrecorded{byAccount: map[string]amounts{}}
	for _, difference := range own {
		rest.total = rest.total.plus(difference)
	}
	for account, difference := range own {
		if kept := difference.wherePositive(rest.total); kept != (amounts{}) && t.allowsAccount(account) {
			rest.byAccount[account] = kept
		}
	}
	return rest
}

// accountsToSplit returns the accounts whose unrecorded usage must be told apart by user.
func (t *tally) accountsToSplit(rest unrecorded) []string {
	if len(t.users) == 0 && !slices.Contains(t.by, report.ByUser) {
		return nil
	}
	return slices.Sorted(maps.Keys(rest.byAccount))
}

// addUnrecorded gives each user their part. What is left, such as the idle time of an account's reservation, has no user.
func (t *tally) addUnrecorded(rest unrecorded, ofUsers map[slurm.Charged]slurm.TRESSeconds) {
	t.usage.BeyondRollup = max(0, -rest.total.cpu)
	parts := map[slurm.Charged]amounts{}
	for account, difference := range rest.byAccount {
		parts[slurm.Charged{Account: account}] = difference
	}
	for charged, seconds := range ofUsers {
		account := slurm.Charged{Account: charged.Account}
		if _, differs := parts[account]; differs {
			parts[charged] = amountsOf(seconds).minus(t.recorded[charged]).wherePositive(rest.total)
			parts[account] = parts[account].minus(parts[charged])
		}
	}
	for charged, part := range parts {
		if !t.users.allows(charged.User) {
			continue
		}
		t.usage.WithoutRecord += part.cpu
		if len(t.partitions) == 0 {
			t.add(charged, "", part.sums())
		}
	}
}
