package slurm

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// StepmgrJobs gives the start of each job whose steps its own slurmstepd manages, by the job's [Job.Number].
func (c *Client) StepmgrJobs(ctx context.Context) (map[uint32]time.Time, error) {
	text, err := c.scontrol(ctx, "--all", "--oneliner", "show", "jobs")
	return parseStepmgrJobs(text), cannot("list the jobs that use stepmgr", err)
}

// parseStepmgrJobs allows for names and comments that imitate a record. They can add a job, but can neither
// hide another job nor make its start later. A start that is missing is the zero time.
func parseStepmgrJobs(text string) map[uint32]time.Time {
	starts := map[uint32]time.Time{}
	for record := range strings.SplitSeq("\n"+text, "\nJobId=") {
		id, _, _ := strings.Cut(record, " ")
		number, err := strconv.ParseUint(id, 10, 32)
		if err != nil || !strings.Contains(record, " StepMgrEnabled=Yes") {
			continue
		}
		_, rest, _ := strings.Cut(record, " StartTime=")
		value, _, _ := strings.Cut(rest, " ")
		start, _ := parseTime(value)
		if known, listed := starts[uint32(number)]; !listed || start.Before(known) {
			starts[uint32(number)] = start
		}
	}
	return starts
}
