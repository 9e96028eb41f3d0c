package usage

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// readingTime is how long one action goes on reading job records. No hook runs on the machine meanwhile.
const readingTime = 20 * time.Second

// Observe reads a cluster's usage from the end of the period backwards. If time runs out, it stops at the start of an hour.
func Observe(ctx context.Context, h host.Host, cluster string, q Question) (report.Usage, error) {
	client := slurm.NewClient(h)
	parents, err := client.AccountParents(ctx, cluster)
	if err != nil {
		return report.Usage{}, err
	}
	r := reader{tally: newTally(q, parents), client: client, clock: h.Clock}
	// The backlog comes first: a record that has left it is in what is read afterwards.
	if backlog, err := client.AccountingBacklog(ctx); err == nil {
		r.usage.Backlog = &backlog
	}
	rolledUp, err := client.RolledUp(ctx, q.period)
	if err != nil {
		return report.Usage{}, err
	}
	read, err := r.readJobs(ctx, rolledUp)
	if err != nil {
		return report.Usage{}, err
	}
	if err := r.readUnrecorded(ctx, rolledUp.Within(read)); err != nil {
		return report.Usage{}, err
	}
	return r.present(read, r.readRunaway(ctx)), nil
}

type reader struct {
	*tally
	client *slurm.Client
	clock  host.Clock
}

// readJobs returns the part of the period that it has read.
func (r reader) readJobs(ctx context.Context, rolledUp slurm.Period) (slurm.Period, error) {
	after := slurm.Period{Since: rolledUp.Until, Until: r.period.Until}
	before := slurm.Period{Since: r.period.Since, Until: rolledUp.Since}
	var deadline time.Time
	for _, part := range []slurm.Period{after, rolledUp, before} {
		for window, err := range r.client.JobWindows(ctx, part) {
			if err == nil && r.efficiency {
				err = r.client.Gather(ctx, window, r.wants, r.addGathered)
			}
			if err != nil {
				return slurm.Period{}, err
			}
			r.addJobs(window, part == rolledUp)
			// The first window does not count. It is short, and yet slow if many jobs were queued.
			if deadline.IsZero() {
				deadline = r.clock.Now().Add(readingTime)
			}
			if r.clock.Now().After(deadline) && window.StartsOnHour() {
				return slurm.Period{Since: window.Since, Until: r.period.Until}, nil
			}
		}
	}
	return r.period, nil
}

func (r reader) readUnrecorded(ctx context.Context, hours slurm.Period) error {
	if hours.IsEmpty() {
		return nil
	}
	ofAccounts, err := r.client.ChargedToAccounts(ctx, hours)
	if err != nil {
		return err
	}
	rest := r.compare(ofAccounts)
	var ofUsers map[slurm.Charged]slurm.TRESSeconds
	if accounts := r.accountsToSplit(rest); len(accounts) > 0 {
		ofUsers, err = r.client.ChargedToUsers(ctx, hours, accounts)
		if err != nil {
			return err
		}
	}
	r.addUnrecorded(rest, ofUsers)
	return nil
}

// readRunaway looks only while no record is on its way, since a job that has just ended would pass for a runaway.
func (r reader) readRunaway(ctx context.Context) []slurm.RunawayJob {
	if len(r.unended) == 0 || r.usage.Backlog == nil || *r.usage.Backlog > 0 {
		return nil
	}
	jobs, _ := r.client.RunawayJobs(ctx) // The sums do not depend on it.
	return jobs
}
