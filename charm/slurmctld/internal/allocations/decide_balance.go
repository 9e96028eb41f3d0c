package allocations

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Balance is where one TRES of one allocation stands. Amounts are in minutes, and include the accounts below.
type Balance struct {
	Account string `json:"account"`
	TRES    string `json:"tres"`
	Budget  int64  `json:"budget"`
	// Spent is what jobs have used in this period, running ones included. It can exceed the budget.
	Spent int64 `json:"spent"`
	// Committed is what running jobs may still use within their time limits. Queued is what queued jobs ask for,
	// unless they are out of line. Neither counts a job that has no time limit.
	Committed int64 `json:"committed,omitempty"`
	Queued    int64 `json:"queued,omitempty"`
	// Counted is slurmctld's own counter of what was used, which decays.
	Counted int64 `json:"counted,omitempty"`
	// Began is the start of the period. Renews is its end, or zero if it has none. Both are in UTC, and are a midnight in local time.
	Began  time.Time `json:"began"`
	Renews time.Time `json:"renews,omitzero"`
}

// Left is what is not yet spent.
func (b Balance) Left() int64 { return max(b.Budget-b.Spent, 0) }

// Free is the most that a job may ask for, and still start.
func (b Balance) Free() int64 { return max(b.Left()-b.Committed, 0) }

// AdmitsUntimed reports whether a job with no time limit may start. Slurm starts one only if the limit is lifted,
// and then starts any other too. So every queued job must fit.
func (b Balance) AdmitsUntimed() bool { return b.Free() > 0 && b.Queued <= b.Free() }

// admits reports whether the balance lets a queued job start.
func (b Balance) admits(job slurm.Claim) bool {
	if job.Untimed {
		return b.AdmitsUntimed()
	}
	return minutes(secondsOf(job, b.TRES)) <= b.Free()
}

type balanceID struct{ account, tres string }

func (b Balance) id() balanceID { return balanceID{b.Account, b.TRES} }

func byID(balances []Balance) map[balanceID]Balance {
	index := make(map[balanceID]Balance, len(balances))
	for _, balance := range balances {
		index[balance.id()] = balance
	}
	return index
}

// budget is a balance with the jobs that count against it.
type budget struct {
	Balance
	jobs []slurm.Claim
}

// Balances returns each allocation's balances, in the option's order.
func (f Facts) Balances() ([]Balance, error) {
	reading, err := f.Reading.Get()
	if err != nil {
		return nil, err
	}
	return balancesOf(f.tally(reading)), nil
}

func balancesOf(budgets []budget) (balances []Balance) {
	for _, entry := range budgets {
		balances = append(balances, entry.Balance)
	}
	return balances
}

// tally counts each job against every allocation above it.
func (f Facts) tally(reading Reading) (budgets []budget) {
	family := f.family(reading)
	earlier := byID(f.Record.Balances)
	jobs := map[string][]slurm.Claim{}
	for _, job := range reading.Jobs {
		jobs[job.Account] = append(jobs[job.Account], job)
	}
	for _, account := range f.Tree.Accounts {
		allocation := account.Allocation
		if allocation == nil {
			continue
		}
		began, renews := period(allocation.Renew, f.Now)
		for _, tres := range slices.Sorted(maps.Keys(allocation.Minutes)) {
			entry := budget{Balance: Balance{Account: account.Name, TRES: tres, Budget: allocation.Minutes[tres]}}
			entry.Began = began.UTC()
			entry.Renews = renews.UTC()
			for _, member := range family[account.Name] {
				entry.addJobs(jobs[member])
			}
			entry.Counted = reading.Counters[account.Name][tres].Used
			spent := reading.Past.Spent[account.Name][tres] + reading.Today[account.Name][tres]
			if f.Now.Before(f.mendedBy()) {
				spent = max(spent, 60*entry.leastSpent(earlier[entry.id()]))
			}
			entry.charge(spent)
			budgets = append(budgets, entry)
		}
	}
	return budgets
}

// mendedBy returns when the database's sums can be trusted again. After an outage slurmdbd adds the hours up
// before it has got their records, and adds them up again only on the next hour.
func (f Facts) mendedBy() time.Time {
	const (
		outage  = 2 * checkInterval
		mending = time.Hour + 10*time.Minute
	)
	if !f.Record.Read.IsZero() && f.Now.Sub(f.Record.Read) > outage {
		return f.Now.Add(mending).UTC()
	}
	return f.Record.MendedBy
}

// leastSpent goes by an earlier balance of the same period, and by what slurmctld has counted since.
func (b Balance) leastSpent(earlier Balance) int64 {
	if !earlier.Began.Equal(b.Began) {
		return 0
	}
	return earlier.Spent + max(b.Counted-earlier.Counted, 0)
}

func (b *budget) addJobs(jobs []slurm.Claim) {
	for _, job := range jobs {
		if job.TRES[b.TRES] > 0 {
			b.jobs = append(b.jobs, job)
		}
	}
}

// outOfLine has the reasons of jobs that would not start if the limit were lifted. Such a job must not keep one
// with no time limit waiting, since it may wait for that very job, or for ever.
var outOfLine = []string{
	slurm.ReasonHeldByUser, slurm.ReasonHeldByAdmin, "JobHoldMaxRequeue", "Dependency", "DependencyNeverSatisfied", "BeginTime",
	slurm.ReasonInvalidAccount, slurm.ReasonInvalidQOS, slurm.ReasonBadConstraints, "AccountNotAllowed", "QOSNotAllowed",
	"PartitionConfig", "PartitionDown", "PartitionInactive", "PartitionNodeLimit", "PartitionTimeLimit",
	"AssocMaxWallDurationPerJobLimit", "QOSMaxWallDurationPerJobLimit",
}

// charge takes the seconds that were spent, and counts the jobs.
func (b *budget) charge(spent int64) {
	var committed, queued int64
	for _, job := range b.jobs {
		switch {
		case isRunning(job):
			committed += secondsOf(job, b.TRES)
		case job.State == slurm.Pending && !slices.Contains(outOfLine, job.Reason):
			queued += secondsOf(job, b.TRES) * job.Tasks
		}
	}
	b.Spent = minutes(spent)
	// The sum is rounded as one, so that it stays the same while a job runs.
	b.Committed = minutes(spent+committed) - b.Spent
	b.Queued = minutes(queued)
}

// family lists, for each account, that account and all below it. The option knows best where an account is about to be.
func (f Facts) family(reading Reading) map[string][]string {
	parents := map[string]string{}
	maps.Copy(parents, reading.Parents)
	for _, account := range f.Tree.Accounts {
		parents[account.Name] = account.Parent
	}
	family := map[string][]string{}
	for _, member := range slices.Sorted(maps.Keys(parents)) {
		// A move that is half done could make a cycle.
		seen := map[string]bool{}
		for above := member; above != "" && !seen[above]; above = parents[above] {
			seen[above] = true
			family[above] = append(family[above], member)
		}
	}
	return family
}

// isRunning leaves out a job that is completing, which Slurm no longer charges.
func isRunning(job slurm.Claim) bool { return job.State.Alive() && job.State != slurm.Completing }

func secondsOf(job slurm.Claim, tres string) int64 {
	return job.TRES[tres] * int64(job.TimeLeft/time.Second)
}

func minutes(seconds int64) int64 { return (seconds + 30) / 60 }
