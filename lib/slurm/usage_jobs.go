package slurm

import (
	"context"
	"iter"
	"time"
)

// slurmdbd builds the whole of an answer in memory, so job records are read in windows of time. Nothing tells
// beforehand how many a window has, so each window's length follows from the one before.
const (
	jobsPerWindow = 10_000
	firstWindow   = time.Hour
	longestWindow = 7 * 24 * time.Hour
	// windowGrowth is how many times longer than the last a window may be.
	windowGrowth = 4
)

// JobWindow is the job records of a part of a period.
type JobWindow struct {
	Period
	// Jobs are those that had an allocation in the window.
	Jobs []JobUsage
	// queued counts the jobs that only waited in the window. sacct fetches them too.
	queued int
}

// StartsOnHour reports whether sreport can tell of the time before the window, and of the time from its start on.
func (w JobWindow) StartsOnHour() bool { return hourStart(w.Since).Equal(w.Since) }

// JobUsage is one record of a job within a window. A job that was requeued or resized has a record for each part of its life.
type JobUsage struct {
	Charged
	Partition string
	// HasAssociation is false if the database does not have the user in the account. sreport leaves such a job out,
	// and its Account is whatever the user typed.
	HasAssociation bool
	// Number is as in [Job].
	Number uint32
	// Start and End may lie outside the window. End is zero until the job has ended.
	Start, End time.Time

	submitted time.Time
	// tres is the job's allocation. Many records share one map.
	tres map[string]int64
	// seconds and suspended are within the window.
	seconds, suspended int64
}

// Allocated returns what the job had within the window. As in sreport, a suspended job has everything but its CPUs.
func (j JobUsage) Allocated() TRESSeconds {
	allocated := make(TRESSeconds, len(j.tres))
	for name, count := range j.tres {
		allocated[name] = count * j.seconds
	}
	allocated["cpu"] -= j.tres["cpu"] * j.suspended
	return allocated
}

// JobWindows reads the job records of a period that ends no later than now, the latest window first. It ends after an error.
func (c *Client) JobWindows(ctx context.Context, period Period) iter.Seq2[JobWindow, error] {
	return func(yield func(JobWindow, error) bool) {
		length := firstWindow
		rest := Period{later(period.Since, time.Unix(0, 0)).Truncate(time.Second), period.Until.Truncate(time.Second)}
		for !rest.IsEmpty() {
			window, err := c.readWindow(ctx, lastWindow(rest, length))
			if err == nil {
				length, err = c.nextLength(ctx, window, length)
			}
			if !yield(window, cannot("read the job records", err)) || err != nil {
				return
			}
			rest.Until = window.Since
		}
	}
}

// lastWindow returns the end of a period, of about that length. A window that includes the start of an hour begins at one.
func lastWindow(rest Period, length time.Duration) Period {
	since := rest.Until.Add(-length)
	if hour := nextHour(since.Add(-time.Second)); hour.Before(rest.Until) {
		since = hour
	}
	return Period{later(since, rest.Since), rest.Until}
}

func (c *Client) nextLength(ctx context.Context, last JobWindow, length time.Duration) (time.Duration, error) {
	started := 0
	for _, job := range last.Jobs {
		if !job.Start.Before(last.Since) {
			started++
		}
	}
	// The jobs that only wait or run through a window come again with the next, however short it is.
	wanted := max(jobsPerWindow, last.queued+len(last.Jobs)-started)
	next := windowGrowth * length
	if started > 0 {
		fitting := time.Duration(last.Seconds()*int64(wanted)/int64(started)) * time.Second
		next = max(min(fitting, next), time.Second)
	}
	if length < longestWindow || len(last.Jobs) > 0 {
		return min(next, longestWindow), nil
	}
	// A quiet week may follow a busy one, but the time before the cluster began can be read in long strides.
	existed, err := c.hasRollup(ctx, wholeHours(last.Period))
	if existed {
		return longestWindow, err
	}
	return min(next, 1000*longestWindow), err
}

func (c *Client) readWindow(ctx context.Context, period Period) (JobWindow, error) {
	window := JobWindow{Period: period}
	records, err := c.sacct(ctx, period, jobFields, "--allocations")
	if err != nil {
		return JobWindow{}, err
	}
	var crossing []suspension
	for records.next() {
		record := records.job()
		switch {
		case record.Start.IsZero() || !record.Start.Before(period.Until):
			window.queued++
			continue
		case !record.End.IsZero() && !record.End.After(period.Since) && record.Start.Before(period.Since):
			continue
		}
		job := record.JobUsage
		job.seconds = record.life(period.Until).Within(period).Seconds()
		job.suspended = min(record.suspendedInAll, job.seconds)
		if record.suspendedInAll > 0 && (job.End.IsZero() || job.seconds < record.life(period.Until).Seconds()) {
			crossing = append(crossing, suspension{index: len(window.Jobs), record: record})
		}
		window.Jobs = append(window.Jobs, job)
	}
	if records.err != nil {
		return JobWindow{}, records.err
	}
	return window, c.placeSuspensions(ctx, &window, crossing)
}

// life returns the time for which the job had its allocation, up to a time if it has not ended.
func (j JobUsage) life(until time.Time) Period {
	if j.End.IsZero() {
		return Period{j.Start, until}
	}
	return Period{j.Start, j.End}
}
