package operation

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// visit is the work on one node and the checks that follow it, one task after another.
type visit struct {
	deadline time.Time
	// task is the one that is under way, if any.
	task string
	// ailment is what the latest check found.
	ailment string
	passed  bool
	failure string
}

// visit reads the result of a node's task, if it has one, and starts the next.
func (r *roll) visit(ctx context.Context, node cluster.Node) (err error) {
	v, known := r.visits[node.Name], r.outcome.byName[node.Name]
	if v.task != "" {
		task, err := r.Cluster.Task(ctx, v.task)
		if err != nil {
			return err
		}
		if task.Finished {
			r.conclude(v, known, node, task)
		}
	}
	left := v.deadline.Sub(r.Cluster.Now())
	switch {
	case v.passed || v.failure != "":
	case left <= 0:
		v.failure = fmt.Sprintf("%s after %s", r.stuckOn(v, known, node), r.NodeTimeout)
		if v.task != "" {
			// Left in the queue of a lost agent, it would run at some later time.
			if err := r.Cluster.CancelTask(ctx, v.task); err != nil {
				v.failure += fmt.Sprintf(", and its task %s may still run", v.task)
			}
		}
	case v.task != "":
	case known.Stage == Acting:
		v.task, err = r.Cluster.StartCommand(ctx, node.Unit, script(r.id, r.Command), left)
	default:
		v.task, err = r.Cluster.StartAction(ctx, node.Unit, "check-health")
	}
	return err
}

// conclude takes in a task that has finished.
func (r *roll) conclude(v *visit, known *NodeOutcome, node cluster.Node, task cluster.Task) {
	id, printed := v.task, strings.TrimSpace(task.Results["stdout"])
	v.task = ""
	switch {
	case known.Stage == Checking:
		healthy := task.Failure == "" && task.Results["healthy"] == "true"
		if v.passed, v.ailment = healthy && node.Responding, ""; !healthy {
			v.ailment = cmp.Or(task.Failure, node.Unhealthy, "check-health finds it unhealthy")
		}
	case r.Command != "" && task.Failure == "", r.Command == "" && printed == rebootDone:
		known.Stage = Checking
	case r.Command != "" || printed == rebootRefused:
		v.failure = fmt.Sprintf("%s; see `juju show-task %s`", withLastLine(task.Failure, task.Results["stderr"]), id)
	}
	// Any other answer comes from before the reboot or was cut short by it, so the script runs again.
}

func (r *roll) stuckOn(v *visit, known *NodeOutcome, node cluster.Node) string {
	switch {
	case node.Lost:
		return "its agent is still lost"
	case known.Stage == Acting && r.Command == "":
		return "it has not rebooted"
	case known.Stage == Acting:
		return "the command has not ended"
	case v.ailment != "":
		return fmt.Sprintf("its checks still fail (%s)", v.ailment)
	case !node.Responding:
		return "slurmd does not answer"
	}
	return "its checks have not ended"
}

func withLastLine(failure, stderr string) string {
	stderr = strings.TrimSpace(stderr)
	if stderr == "" {
		return failure
	}
	return fmt.Sprintf("%s (%.200s)", failure, stderr[strings.LastIndexByte(stderr, '\n')+1:])
}
