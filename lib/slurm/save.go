package slurm

import (
	"context"
	"errors"
)

// impossibleJobID is above the highest id that a cluster gives out.
const impossibleJobID = "4000000000"

// RequestSave has slurmctld rewrite job_state within about 5 seconds, and changes nothing. Slurm has no
// command for that, but saves after every request to requeue, even one for a job that does not exist.
func (c *Client) RequestSave(ctx context.Context) error {
	_, err := c.scontrol(ctx, "requeue", impossibleJobID)
	if errors.Is(err, ErrNoSuchJob) {
		return nil
	}
	return cannot("ask slurmctld to save its jobs", err)
}
