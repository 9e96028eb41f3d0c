package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// HoldJobs keeps jobs from starting until an administrator releases them. A running job runs on, and
// stays held if it is requeued. A job that has ended meanwhile is no error.
func (c *Client) HoldJobs(ctx context.Context, ids []string) error {
	return cannot("hold jobs", c.holdJobs(ctx, "hold", ids))
}

// HoldJobsForOwners is [Client.HoldJobs] with a hold that each job's owner may release.
func (c *Client) HoldJobsForOwners(ctx context.Context, ids []string) error {
	return cannot("hold jobs", c.holdJobs(ctx, "uhold", ids))
}

// holdJobs checks the queue after a refusal, since Slurm also reports a refusal when it has held a job that could not start
// anyway, as in a partition that is INACTIVE.
func (c *Client) holdJobs(ctx context.Context, verb string, ids []string) error {
	if err := checkJobIDs(ids); err != nil {
		return err
	}
	refusal := c.changeJobs(ctx, ids, c.scontrolOnJobs(verb))
	if refusal == nil || errors.Is(refusal, ErrUnreachable) {
		return refusal
	}
	jobs, err := c.squeue(ctx)
	if err != nil {
		return err
	}
	asked := map[string]bool{}
	for _, task := range Tasks(ids...) {
		asked[task] = true
	}
	for i := range jobs {
		job := &jobs[i]
		// A job that has been requeued may be completing on its way back to the queue.
		ended := job.State.Stage() == StageFinished || job.State == Completing && job.Restarts == 0
		if ended || job.Priority == 0 && job.Reason != ReasonBadConstraints {
			continue
		}
		if slices.ContainsFunc(Tasks(job.ID), func(task string) bool { return asked[task] }) {
			return fmt.Errorf("job %s is not held: %w", job.ID, refusal)
		}
	}
	return nil
}

// Tasks returns job ids with one for each task of an array, such as 7_3 and 7_4 for 7_[3-4].
func Tasks(ids ...string) (tasks []string) {
	for _, id := range ids {
		expanded, err := hostlist.Expand(id)
		if err != nil {
			expanded = []string{id}
		}
		tasks = append(tasks, expanded...)
	}
	return tasks
}

// RequeueJobs is [Client.Requeue] for many jobs. A refusal for one job does not keep the others back.
func (c *Client) RequeueJobs(ctx context.Context, ids []string) error {
	return cannot("requeue jobs", c.changeJobs(ctx, ids, c.scontrolOnJobs("requeue", "incomplete")))
}

// CancelJobs is [Client.Cancel] for many jobs. A refusal for one job does not keep the others back.
func (c *Client) CancelJobs(ctx context.Context, ids []string) error {
	return cannot("cancel jobs", c.changeJobs(ctx, ids, func(ctx context.Context, batch []string) error {
		_, err := c.request(ctx, reconfigureTimeout, "scancel", batch...)
		return err
	}))
}

// jobsPerCommand limits how long one command takes, since the program sends a request for each job.
const jobsPerCommand = 500

type jobCommand func(ctx context.Context, batch []string) error

func (c *Client) scontrolOnJobs(verb ...string) jobCommand {
	return func(ctx context.Context, batch []string) error {
		args := slices.Concat(verb, []string{strings.Join(batch, ",")})
		_, err := c.request(ctx, reconfigureTimeout, "scontrol", args...)
		return err
	}
}

func (c *Client) changeJobs(ctx context.Context, ids []string, command jobCommand) error {
	if err := checkJobIDs(ids); err != nil {
		return err
	}
	var refusal error
	for batch := range slices.Chunk(ids, jobsPerCommand) {
		err := command(ctx, batch)
		if errors.Is(err, ErrUnreachable) {
			return err
		}
		if err != nil {
			refusal = err
		}
	}
	return refusal
}

func checkJobIDs(ids []string) error {
	for _, id := range ids {
		if err := checkJobID(id); err != nil {
			return err
		}
	}
	return nil
}
