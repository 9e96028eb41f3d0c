package slurm

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// suspension is a job that has been suspended, perhaps outside the window. Its record says only for how long.
type suspension struct {
	// index is the job's place in the window.
	index  int
	record jobRecord
}

// recordKey tells the records of a cluster apart.
type recordKey struct {
	number    uint32
	submitted time.Time
}

func (j JobUsage) key() recordKey { return recordKey{j.Number, j.submitted} }

// placeSuspensions finds out how much of each job's suspended time lies within the window.
func (c *Client) placeSuspensions(ctx context.Context, window *JobWindow, jobs []suspension) error {
	within, err := c.endedSuspensions(ctx, window.Period, jobs)
	if err != nil {
		return err
	}
	// sacct leaves out a suspension that has not ended. It began when the job had run for its elapsed time, and been
	// suspended for the others.
	still := slices.DeleteFunc(slices.Clone(jobs), func(s suspension) bool { return s.record.state != Suspended })
	lives := window.Period
	for _, s := range still {
		lives.Since = earlier(lives.Since, s.record.Start)
		lives.Until = later(lives.Until, s.record.after(s.record.suspendedInAll))
	}
	others, err := c.endedSuspensions(ctx, lives, still)
	if err != nil {
		return err
	}
	for _, s := range still {
		key := s.record.key()
		within[key] += Period{s.record.after(others[key]), window.Until}.Within(window.Period).Seconds()
	}
	for _, s := range jobs {
		job := &window.Jobs[s.index]
		job.suspended = min(within[job.key()], job.seconds)
	}
	return nil
}

// after returns when the job had run for its elapsed time, and been suspended for some seconds.
func (r jobRecord) after(suspended int64) time.Time {
	return r.Start.Add(time.Duration(r.elapsed+suspended) * time.Second)
}

// endedSuspensions returns the seconds of a period that each job spent in suspensions which have ended.
func (c *Client) endedSuspensions(ctx context.Context, period Period, jobs []suspension) (map[recordKey]int64, error) {
	seconds := map[recordKey]int64{}
	for batch := range slices.Chunk(jobs, jobsPerCommand) {
		numbers := make([]string, len(batch))
		for i, s := range batch {
			numbers[i] = strconv.FormatUint(uint64(s.record.Number), 10)
		}
		records, err := c.sacct(ctx, period, jobFields, "--allocations", "--truncate", "--jobs="+strings.Join(numbers, ","))
		if err != nil {
			return nil, err
		}
		for records.next() {
			record := records.job()
			seconds[record.key()] = record.suspendedInAll
		}
		if records.err != nil {
			return nil, records.err
		}
	}
	return seconds, nil
}
