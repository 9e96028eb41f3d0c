package operation

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// question is a task that changes nothing, and so can be queued again if Juju loses it.
type question struct {
	task  string
	asked time.Time
}

// poll returns the task, which is finished once the unit has answered. Until then it sees that start has queued one.
func (q *question) poll(ctx context.Context, c *cluster.Cluster, agentLost bool, start func() (string, error)) (task cluster.Task, err error) {
	if q.task != "" {
		task, err = c.Task(ctx, q.task)
		switch {
		case err != nil:
			return task, err
		case task.Finished:
			q.task = ""
			return task, nil
		case agentLost || c.Now().Sub(q.asked) < askAgainAfter:
			return task, nil
		}
		_ = c.CancelTask(ctx, q.task) // It does no harm if it stays.
	}
	q.asked = c.Now()
	q.task, err = start()
	return task, err
}
