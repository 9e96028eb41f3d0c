package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	jobIDForm     = regexp.MustCompile(`^[0-9]+(\+[0-9]+|_[0-9]+|_\[[0-9][0-9,-]*\])?$`)
	nodeCountForm = regexp.MustCompile(`^[0-9]+[KM]?(-[0-9]+[KM]?)?$`)
)

func checkJobID(id string) error {
	if !jobIDForm.MatchString(id) {
		return fmt.Errorf("%.80q is not a job id", id)
	}
	return nil
}

// Requeue stops a running or suspended batch job and queues it again under the same id. A job that
// has ended meanwhile is not requeued. Slurm refuses for srun and --no-requeue jobs.
func (c *Client) Requeue(ctx context.Context, id string) error {
	err := checkJobID(id)
	if err == nil {
		_, err = c.scontrol(ctx, "requeue", "incomplete", id)
	}
	return cannot("requeue job "+id, err)
}

// Cancel ends a job; one that has ended already, or is unknown, is no error. Slurm refuses to cancel
// one component of a pending heterogeneous job: give [Job.HetLeader] to cancel them all.
func (c *Client) Cancel(ctx context.Context, id string) error {
	err := checkJobID(id)
	if err == nil {
		_, err = c.request(ctx, requestTimeout, "scancel", id)
	}
	return cannot("cancel job "+id, err)
}

// MoveJob replaces the partitions of a pending job.
func (c *Client) MoveJob(ctx context.Context, id string, partitions []string) error {
	return cannot("move job "+id, c.moveJob(ctx, id, partitions))
}

func (c *Client) moveJob(ctx context.Context, id string, partitions []string) error {
	if len(partitions) == 0 {
		return errors.New("no partition given")
	}
	for _, name := range partitions {
		if err := checkName("partition", name); err != nil {
			return err
		}
	}
	err := c.updateJob(ctx, id, "partition="+strings.Join(partitions, ","))
	if err == nil || checkJobID(id) != nil || errors.Is(err, ErrUnreachable) || errors.Is(err, ErrNoSuchJob) {
		return err
	}
	// Slurm also reports an error when it has moved a job that cannot start there yet.
	family := id[:len(id)-len(strings.TrimLeft(id, "0123456789"))]
	jobs, _ := c.squeue(ctx, "--jobs="+family)
	wanted := slices.Compact(sorted(partitions))
	for _, job := range jobs {
		// A job that has started shows only the partition that it runs in, whatever else it names.
		if job.ID == id && job.State.Stage() == StageQueued && slices.Equal(sorted(job.Partitions), wanted) {
			return nil
		}
	}
	return err
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// RetryJob makes Slurm consider again a job that is pending with [ReasonBadConstraints]. It restates
// the job's own requeue setting, since any update clears that state. Unlike a release, it cannot
// lift a hold, even one placed after the job was read.
func (c *Client) RetryJob(ctx context.Context, job Job) error {
	setting := "requeue=0"
	if job.Requeue {
		setting = "requeue=1"
	}
	return cannot("retry job "+job.ID, c.updateJob(ctx, job.ID, setting))
}

// RestateNodeCount sets a pending job's number of nodes to its own [Job.NodeCount], which is
// reported to free some requeued jobs that [Client.RetryJob] does not. It lifts no hold.
func (c *Client) RestateNodeCount(ctx context.Context, job Job) error {
	what := "restate the node count of job " + job.ID
	count := job.NodeCount
	switch {
	case job.State != Pending:
		// For a running job the same command would be a resize.
		return cannot(what, fmt.Errorf("it is %s, not pending", job.State))
	case !nodeCountForm.MatchString(count):
		return cannot(what, fmt.Errorf("%.40q is not a node count", count))
	case !strings.Contains(count, "-"):
		count += "-" + count
	}
	return cannot(what, c.updateJob(ctx, job.ID, "numnodes="+count))
}

func (c *Client) updateJob(ctx context.Context, id, setting string) error {
	if err := checkJobID(id); err != nil {
		return err
	}
	_, err := c.scontrol(ctx, "update", "jobid="+id, setting)
	return err
}
