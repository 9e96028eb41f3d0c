package slurm

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// accountingTimeout allows for a search of every unfinished record in a large database.
const accountingTimeout = 2 * time.Minute

// RunawayJob is an unfinished record in accounting, of a job that slurmctld does not have.
type RunawayJob struct {
	// ID and Number are as in [Job].
	ID        string
	Number    uint32
	User      string
	Submitted time.Time
}

// RunawayJobs lists the runaway jobs, and changes nothing.
func (c *Client) RunawayJobs(ctx context.Context) ([]RunawayJob, error) {
	// sacctmgr always asks whether to close the records.
	declining := *c
	declining.input = []byte("N\n")
	jobs, err := declining.showRunawayJobs(ctx)
	if err == nil {
		err = c.addOwners(ctx, jobs)
	}
	return jobs, cannot("list runaway jobs", err)
}

// CloseRunawayJobs ends the record of every runaway job. Slurm then shows it as completed, with no time used.
func (c *Client) CloseRunawayJobs(ctx context.Context) error {
	_, err := c.showRunawayJobs(ctx, "--immediate")
	return cannot("close the records of runaway jobs", err)
}

func (c *Client) showRunawayJobs(ctx context.Context, options ...string) ([]RunawayJob, error) {
	args := slices.Concat(options, []string{"--noheader", "--parsable2", "show", "runawayjobs", "format=ID,Submit"})
	out, err := c.request(ctx, accountingTimeout, "sacctmgr", args...)
	if err != nil {
		return nil, err
	}
	var jobs []RunawayJob
	for line := range strings.Lines(string(out.Stdout)) {
		id, submitted, _ := strings.Cut(strings.TrimSpace(line), "|")
		number, numberErr := strconv.ParseUint(id, 10, 32)
		at, timeErr := parseTime(submitted)
		if numberErr == nil && timeErr == nil {
			jobs = append(jobs, RunawayJob{ID: id, Number: uint32(number), Submitted: at})
		}
	}
	// sacctmgr can exit with 0 although it could not compare the records with slurmctld's jobs.
	if len(jobs) == 0 && !strings.Contains(string(out.Stdout), "No runaway jobs found") {
		return nil, errors.New(complaint(out))
	}
	return jobs, nil
}

// addOwners asks sacct, since sacctmgr prints neither a runaway job's user nor its index in an array.
func (c *Client) addOwners(ctx context.Context, jobs []RunawayJob) error {
	for batch := range slices.Chunk(jobs, jobsPerCommand) {
		numbers := make([]string, len(batch))
		for i, job := range batch {
			numbers[i] = job.ID
		}
		out, err := c.request(ctx, accountingTimeout, "sacct", "--allusers", "--allocations", "--noheader", "--parsable2",
			"--format=JobIDRaw,JobID,User", "--jobs="+strings.Join(numbers, ","))
		if err != nil {
			return err
		}
		records := map[string][]string{}
		for line := range strings.Lines(string(out.Stdout)) {
			fields := strings.Split(strings.TrimSpace(line), "|")
			records[fields[0]] = fields
		}
		for i, number := range numbers {
			if fields := records[number]; len(fields) == 3 {
				batch[i].ID = fields[1]
				batch[i].User = fields[2]
			}
		}
	}
	return nil
}
