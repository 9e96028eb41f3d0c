package allocations

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// checkInterval is the usual time between two checks, and watchInterval the time while a limit needs watching.
	checkInterval = 5 * time.Minute
	watchInterval = time.Minute
	// closeInterval is the time between checks for the first closeWindow after a limit was opened, so that it is closed soon after the job starts.
	closeInterval = 10 * time.Second
	closeWindow   = 90 * time.Second
	// backlogTimeout limits the wait for records that are on their way. A busy cluster may always have some.
	backlogTimeout = 10 * time.Minute
	// The pass, and each drain with it, waits while the usage is read. usageTimeout limits that wait,
	// and pauseAfterTimeout keeps the next passes from waiting too.
	usageTimeout      = 2 * time.Minute
	pauseAfterTimeout = 10 * time.Minute
)

var errTooSlow = errors.New("the database took over 2 minutes to add up the usage, and is asked again after 10")

// Facts is what a check goes by.
type Facts struct {
	// Now is in the controller's time zone, in which periods begin.
	Now      time.Time
	Tree     accounttree.Tree
	Database slurmdb.Database
	Record   Record
	Reading  fact.Of[Reading]
}

// Reading is what Slurm and its database said at one time.
type Reading struct {
	Cluster string
	// Past is what was spent before today. Today has what each account and those below it have used since.
	Past  Past
	Today map[string]slurm.TRESSeconds
	// Parents has the account above each account.
	Parents map[string]string
	// Counters are by account and TRES.
	Counters map[string]map[string]Counters
	Jobs     []slurm.Claim
	// Backlog counts the records that the database has yet to get.
	Backlog int
	// WithoutDefaultTime lists the partitions that have no DefaultTime. It is read only if a QOS has DenyOnLimit.
	WithoutDefaultTime []string
}

// Counters are the minutes that slurmctld holds against an account's GrpTRESMins.
type Counters struct{ Used, Running int64 }

// Decision is what a check concludes.
type Decision struct {
	// Limits has each account's GrpTRESMins. An empty value is a limit to clear. If Limits is nil, the limits stay as they are.
	Limits map[string]slurmdb.Values
	Plan   step.Plan
	// Next is the latest time for the next check, or zero if there is no allocation.
	Next   time.Time
	Events []Event
}

// Decide works out the limits that hold each account to its allocation.
func Decide(f Facts) Decision {
	if !f.Tree.HasAllocation() {
		return f.forget()
	}
	now := f.Now.UTC()
	reading, err := f.Reading.Get()
	if err != nil {
		return f.keepLimits(err)
	}
	record := f.Record
	record.PausedUntil = time.Time{}
	record.Waiting = waitingOf(reading.Jobs)
	switch {
	case reading.Backlog == 0:
		record.BehindSince = time.Time{}
	case record.BehindSince.IsZero():
		record.BehindSince = now
	}
	// After an outage the database lacks what was spent meanwhile, and would give it out again.
	if reading.Backlog > 0 && now.Sub(record.BehindSince) < backlogTimeout {
		return Decision{Plan: step.Of(Save{Record: record}), Next: now.Add(closeInterval)}
	}
	return f.setLimits(reading, record)
}

// keepLimits is the decision when the reading has failed.
func (f Facts) keepLimits(cause error) Decision {
	decision := Decision{Next: f.Now.UTC().Add(watchInterval)}
	if errors.Is(cause, errTooSlow) && !f.isPaused() {
		record := f.Record
		record.PausedUntil = f.Now.UTC().Add(usageTimeout + pauseAfterTimeout)
		decision.Plan = step.Of(Save{Record: record})
	}
	decision.Plan.Report(juju.Waiting("allocations stay as they are: %v", cause))
	return decision
}

// isPaused is false if the clock has been set back, which must not prolong the pause.
func (f Facts) isPaused() bool {
	left := f.Record.PausedUntil.Sub(f.Now)
	return left > 0 && left <= usageTimeout+pauseAfterTimeout
}

// forget empties the record once the last allocation has gone.
func (f Facts) forget() Decision {
	if len(f.Record.Balances) == 0 {
		return Decision{}
	}
	return Decision{Plan: step.Of(Save{})}
}

func (f Facts) setLimits(reading Reading, record Record) Decision {
	now := f.Now.UTC()
	budgets := f.tally(reading)
	mayStart := admitted(budgets)
	decision := Decision{Limits: map[string]slurmdb.Values{}, Next: now.Add(checkInterval)}
	var openFor uint32
	for _, entry := range budgets {
		needs := entry.demand(mayStart)
		if decision.Limits[entry.Account] == nil {
			decision.Limits[entry.Account] = slurmdb.Values{}
		}
		// sacctmgr refuses a limit on a TRES that Slurm does not track, and no job can then ask for that TRES.
		if slices.Contains(f.Database.TRES, entry.TRES) {
			key := slurmdb.GrpTRESMins.For(entry.TRES)
			current := f.Database.Records[slurmdb.AccountID(entry.Account)].Values[key]
			limit := entry.limit(reading.Counters[entry.Account][entry.TRES], needs, current)
			if len(reading.WithoutDefaultTime) > 0 {
				limit = entry.allOrNothing()
			}
			decision.Limits[entry.Account][key] = limit
		}
		if needs.opens() {
			openFor = max(openFor, needs.newest)
		}
		decision.checkBy(entry.Renews)
	}
	if openFor != 0 && openFor != record.OpenFor {
		record.OpenSince = now
	}
	record.OpenFor = openFor
	switch {
	case openFor == 0:
		record.OpenSince = time.Time{}
	case now.Sub(record.OpenSince) < closeWindow:
		decision.checkBy(now.Add(closeInterval))
	default:
		decision.checkBy(now.Add(watchInterval))
	}
	record.Read = now
	record.Past = reading.Past
	record.MendedBy = f.mendedBy()
	record.Balances = balancesOf(budgets)
	decision.Events = changes(f.Record.Balances, record.Balances)
	decision.Plan = step.Of(Save{Record: record})
	if len(reading.WithoutDefaultTime) > 0 {
		decision.Plan.Report(f.mayOverspend(reading))
	} else {
		decision.Plan.Report(blockedUntimed(budgets)...)
	}
	return decision
}

// checkBy brings the next check forward. It ignores the zero time.
func (d *Decision) checkBy(latest time.Time) {
	if !latest.IsZero() && latest.Before(d.Next) {
		d.Next = latest
	}
}

// WantsCheck reports whether another job has been held back since the last check. It may be one that can start.
func (r Record) WantsCheck(jobs []slurm.Job) bool {
	var now Waiting
	for i := range jobs {
		now.count(jobs[i].Number, jobs[i].State, jobs[i].Reason)
	}
	return len(r.Balances) > 0 && (now.Jobs > r.Waiting.Jobs || now.Newest > r.Waiting.Newest)
}

func waitingOf(jobs []slurm.Claim) (waiting Waiting) {
	for _, job := range jobs {
		waiting.count(job.Number, job.State, job.Reason)
	}
	return waiting
}

func (w *Waiting) count(number uint32, state slurm.JobState, reason string) {
	if state == slurm.Pending && isHeldBack(reason) {
		w.Jobs++
		w.Newest = max(w.Newest, number)
	}
}
