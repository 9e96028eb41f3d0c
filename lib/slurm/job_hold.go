package slurm

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// HoldJobs keeps jobs from starting until an administrator releases them. A running job runs on, and
// stays held if it is requeued. A job that has ended meanwhile is no error.
func (c *Client) HoldJobs(ctx context.Context, ids []string) error {
	return cannot("hold jobs", c.changeJobs(ctx, ids, c.scontrolOnJobs("hold")))
}

// HoldJobsForOwners is [Client.HoldJobs] with a hold that each job's owner may release.
func (c *Client) HoldJobsForOwners(ctx context.Context, ids []string) error {
	return cannot("hold jobs", c.changeJobs(ctx, ids, c.scontrolOnJobs("uhold")))
}

// RequeueJobs is [Client.Requeue] for many jobs. A refusal for one job does not keep the others back.
func (c *Client) RequeueJobs(ctx context.Context, ids []string) error {
	return cannot("requeue jobs", c.changeJobs(ctx, ids, c.scontrolOnJobs("requeue", "incomplete")))
}

// CancelJobs is [Client.Cancel] for many jobs. A refusal for one job does not keep the others back.
func (c *Client) CancelJobs(ctx context.Context, ids []string) error {
	return cannot("cancel jobs", c.changeJobs(ctx, ids, func(ctx context.Context, batch []string) (host.Output, error) {
		return c.request(ctx, reconfigureTimeout, "scancel", batch...)
	}))
}

// jobsPerCommand keeps a command short in time, since the program sends a request for each job.
const jobsPerCommand = 500

type jobCommand func(ctx context.Context, batch []string) (host.Output, error)

func (c *Client) scontrolOnJobs(verb ...string) jobCommand {
	return func(ctx context.Context, batch []string) (host.Output, error) {
		return c.request(ctx, reconfigureTimeout, "scontrol", append(slices.Clip(verb), strings.Join(batch, ","))...)
	}
}

func (c *Client) changeJobs(ctx context.Context, ids []string, command jobCommand) error {
	for _, id := range ids {
		if err := checkJobID(id); err != nil {
			return err
		}
	}
	var refusal error
	for batch := range slices.Chunk(ids, jobsPerCommand) {
		out, err := command(ctx, batch)
		if errors.Is(err, ErrUnreachable) {
			return err
		}
		if err != nil && !onlyEndedJobs(string(out.Stderr)) {
			refusal = err
		}
	}
	return refusal
}

// onlyEndedJobs reports whether each complaint is of a job that has ended. For an array, Slurm also
// prints a line for the tasks that it did change.
func onlyEndedJobs(stderr string) bool {
	for line := range strings.Lines(stderr) {
		says := func(phrase string) bool { return strings.Contains(line, phrase) }
		if !slices.ContainsFunc([]string{"Job has already finished", "Invalid job id", "No error"}, says) {
			return false
		}
	}
	return stderr != ""
}
