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
	// longQueue is set once sacct has fetched many jobs that only waited, in this window or a later one.
	longQueue bool
	// stalled holds the records that have a start and no end, and that onlyRunning would miss.
	stalled []jobRecord
}

// onlyRunning spares fetching a long queue again with each request. It is no default, since it makes the database
// read its whole table.
const onlyRunning = "--state=RUNNING"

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
		var last JobWindow
		rest := Period{later(period.Since, time.Unix(0, 0)).Truncate(time.Second), period.Until.Truncate(time.Second)}
		for !rest.IsEmpty() {
			window, err := c.readWindow(ctx, lastWindow(rest, length), last)
			if err == nil {
				length, err = c.nextLength(ctx, window, length)
			}
			if !yield(window, cannot("read the job records", err)) || err != nil {
				return
			}
			rest.Until = window.Since
			last = window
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
	// The jobs that run through a window come again with the next, however short it is.
	wanted := max(jobsPerWindow, len(last.Jobs)-started)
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

// readWindow takes the window that was read last, which follows this one in time.
func (c *Client) readWindow(ctx context.Context, period Period, last JobWindow) (JobWindow, error) {
	window := JobWindow{Period: period}
	options := []string{"--allocations"}
	missing := map[recordKey]jobRecord{}
	if last.longQueue {
		options = append(options, onlyRunning)
		for _, record := range last.stalled {
			missing[record.key()] = record
		}
	}
	records, err := c.sacct(ctx, period, jobFields, options...)
	if err != nil {
		return JobWindow{}, err
	}
	var crossing []suspension
	fetched := 0
	for records.next() {
		record := records.job()
		delete(missing, record.key())
		crossing = window.add(record, crossing)
		fetched++
	}
	if records.err != nil {
		return JobWindow{}, records.err
	}
	window.longQueue = last.longQueue || fetched-len(window.Jobs) > jobsPerStepRequest
	for _, record := range missing {
		crossing = window.add(record, crossing)
	}
	return window, c.placeSuspensions(ctx, &window, crossing)
}

// add takes a record if its job ran in the window. It appends the job to crossing if a suspension may lie outside.
func (w *JobWindow) add(record jobRecord, crossing []suspension) []suspension {
	job := record.JobUsage
	life := job.life(w.Until)
	if job.Start.IsZero() || !job.Start.Before(w.Until) || job.Start.Before(w.Since) && !life.Until.After(w.Since) {
		return crossing
	}
	job.seconds = life.Within(w.Period).Seconds()
	job.suspended = min(record.suspendedInAll, job.seconds)
	if record.suspendedInAll > 0 && (job.End.IsZero() || job.seconds < life.Seconds()) {
		crossing = append(crossing, suspension{index: len(w.Jobs), record: record})
	}
	if job.End.IsZero() && record.state != Running {
		w.stalled = append(w.stalled, record)
	}
	w.Jobs = append(w.Jobs, job)
	return crossing
}

// life returns the time for which the job had its allocation, up to a time if it has not ended.
func (j JobUsage) life(until time.Time) Period {
	if j.End.IsZero() {
		return Period{j.Start, until}
	}
	return Period{j.Start, j.End}
}
