package engine

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// RequeueAfter is how long a task may stay unfinished before a copy is queued, if that is safe. Juju can lose a
// task that meets a reboot, and such a task never ends.
const RequeueAfter = 30 * time.Second

// Query is a task that changes nothing, and so can be queued again if Juju loses it.
type Query struct {
	task   string
	queued time.Time
}

// Check returns the task, which is finished once the unit has answered. Until then it calls start whenever a
// task must be queued. The next Check after an answer asks again.
func (q *Query) Check(ctx context.Context, c *cluster.Cluster, agentLost bool, start func() (string, error)) (task cluster.Task, err error) {
	if q.task != "" {
		task, err = c.Task(ctx, q.task)
		switch {
		case err != nil:
			return task, err
		case task.Finished:
			q.task = ""
			return task, nil
		case agentLost || c.Now().Sub(q.queued) < RequeueAfter:
			return task, nil
		}
		_ = c.CancelTask(ctx, q.task) // The task does no harm if it stays.
	}
	q.queued = c.Now()
	q.task, err = start()
	return task, err
}
