package slurmctld

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/status"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// pollInterval is when to look again while something has failed or is under way.
const pollInterval = 10 * time.Second

// apply takes a plan's steps, on the state that the facts were read from.
func (f *facts) apply(ctx context.Context, unit *juju.Unit, plan step.Plan) step.Outcome {
	return step.Apply(ctx, unit, f.storage.Location(), plan)
}

// conclude ends a hook that began at start, with the statuses and the time of the next pass.
func (p *pass) conclude(ctx context.Context, unit *juju.Unit, outcome step.Outcome, start time.Time) juju.Result {
	failures := slices.Concat(p.earlier.problems, outcome.Problems)
	if err := cmp.Or(outcome.Err, p.plan.Err); err != nil {
		failures = append(failures, err)
	}
	own := status.OfUnit(p.forStatus(failures))
	metrics.SaveFigures(unit, p.figures(own, start, unit.Host().Clock.Now()))
	status.TellLeader(ctx, unit, own)

	result := juju.Result{Status: status.NeverBlocked(own), RequeueAfter: p.plan.LookAgain, Coalesce: true}
	// A unit that is leaving no longer speaks for the cluster.
	if p.role != failover.Leaving {
		result.AppStatus = status.OfApplication(p.forApplicationStatus(), own)
	}
	if len(failures) > 0 || p.plan.Poll || outcome.Stale {
		result.RequeueAfter = pollInterval
	}
	_, lostSlurm := errors.AsType[live.NoAnswerError](outcome.Err)
	result.Stalled = errors.Is(p.slurm.Err, slurm.ErrUnreachable) || lostSlurm || p.earlier.loads.Started
	return result
}

func (p *pass) forStatus(failures []error) status.Facts {
	f := status.Facts{Failures: failures, Problems: p.plan.Problems, Leaving: p.role == failover.Leaving}
	c := p.cluster
	if c == nil {
		return f
	}
	f.Problems = slices.Concat(f.Problems, c.nodes.SetAsideProblems())
	f.NeedsOperator = c.nodes.NeedsOperator()
	if p.slurm.Known {
		f.Summary = slices.Concat(c.nodes.Summary(), c.controllers.Summary())
	}
	return f
}

func (f *facts) forApplicationStatus() status.ApplicationFacts {
	return status.ApplicationFacts{Goal: f.model.Goal, Primary: f.primary(), IsPrimary: f.isPrimary(), Problems: f.peers.Problems}
}

func (p *pass) figures(own juju.Status, start, end time.Time) metrics.Figures {
	figures := metrics.Figures{Ended: end.UTC(), Took: end.Sub(start), Primary: p.isPrimary(), Blocked: own.Kind == juju.StatusBlocked}
	c := p.cluster
	if c == nil || !p.slurm.Known {
		return figures
	}
	counts := metrics.CountNodes(&c.nodes.Result)
	counts.BlockedSince = c.snapshot.BlockedSince(&c.nodes.Result)
	counts.Rejected = c.wanted.Rejected
	counts.UnreadyStandbys = len(c.controllers.Problems())
	counts.Accounting = p.disk.LastGood().Accounting != ""
	counts.AccountingUp = counts.Accounting && p.checks.Database.Answers()
	counts.DiskLow = p.space.Low()
	// Every user of the machine can read the figures.
	if !p.disk.Conf.Files.KeepsUsagePrivate() {
		counts.AllocationsRead = p.balances.Read
		counts.Allocations = p.allocationFigures()
	}
	figures.Cluster = counts
	return figures
}

func (f *facts) allocationFigures() (figures []metrics.Allocation) {
	for _, b := range f.balances.Balances {
		allocation := metrics.Allocation{Account: b.Account, TRES: b.TRES, Budget: b.Budget, Spent: b.Spent, Committed: b.Committed, Renews: b.Renews}
		figures = append(figures, allocation)
	}
	return figures
}
