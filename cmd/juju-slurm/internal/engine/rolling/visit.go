package rolling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
)

// visit is the work on one node and the checks that follow it, one task after another.
type visit struct {
	deadline time.Time
	// tasks are the unfinished copies of the current task. The latest was queued at queued.
	tasks  []string
	queued time.Time
	// healthProblem is what the latest check found.
	healthProblem string
	passed        bool
	failure       string
	// excused is set if the node passes whatever its checks find. See [Spec.ExcuseUnhealthy].
	excused bool
}

// visit reads the result of a node's task, if it has one, and starts the next.
func (r *roll) visit(ctx context.Context, node cluster.Node) error {
	v := r.visits[node.Name]
	if err := r.collect(ctx, v, node); err != nil {
		return err
	}
	if v.passed || v.failure != "" {
		return nil
	}
	now := r.Cluster.Now()
	if !now.Before(v.deadline) {
		r.timeOut(ctx, v, node)
		return nil
	}
	checking := r.outcome.StageOf(node.Name) == Checking
	requeue := (checking || r.Work.Requeues()) && !node.Lost && now.Sub(v.queued) >= engine.RequeueAfter
	if len(v.tasks) > 0 && !requeue {
		return nil
	}
	var id string
	var err error
	if checking {
		id, err = r.Cluster.StartAction(ctx, node.Unit, "check-health", cluster.Params{})
	} else {
		id, err = r.Work.Start(ctx, r.Cluster, node.Unit, r.ID, v.deadline.Sub(now))
	}
	if err != nil {
		return err
	}
	v.tasks = append(v.tasks, id)
	v.queued = now
	return nil
}

// collect takes the answer of the first task that has one, and cancels the other copies.
func (r *roll) collect(ctx context.Context, v *visit, node cluster.Node) error {
	for i, id := range v.tasks {
		task, err := r.Cluster.Task(ctx, id)
		if err != nil {
			return err
		}
		if !task.Finished {
			continue
		}
		if r.outcome.StageOf(node.Name) == Checking {
			r.judgeCheck(v, node, task)
		} else {
			r.judgeWork(v, node, id, task)
		}
		v.tasks = slices.Delete(v.tasks, i, i+1)
		r.cancelTasks(ctx, v) // Juju refuses to cancel those that have ended meanwhile.
		break
	}
	return nil
}

// cancelTasks keeps the tasks from running at some later time, and returns those that Juju would not cancel.
func (r *roll) cancelTasks(ctx context.Context, v *visit) (left []string) {
	for _, id := range v.tasks {
		if err := r.Cluster.CancelTask(ctx, id); err != nil {
			left = append(left, id)
		}
	}
	v.tasks = nil
	return left
}

func (r *roll) judgeWork(v *visit, node cluster.Node, id string, task cluster.Task) {
	switch r.Work.Judge(task) {
	case WorkSucceeded:
		r.outcome.SetOne(node.Name, Checking)
	case WorkFailed:
		v.failure = fmt.Sprintf("%s; see `juju show-task %s`", withLastLine(task.Failure, task.Results["stderr"]), id)
	case WorkInconclusive:
	}
}

func (r *roll) judgeCheck(v *visit, node cluster.Node, task cluster.Task) {
	v.healthProblem = ""
	healthy := task.Failure == "" && task.Results["healthy"] == "true"
	switch {
	case v.excused:
		v.passed = true
	case healthy:
		v.passed = node.Responding && r.Work.TookEffect(node)
	default:
		v.healthProblem = cmp.Or(task.Failure, node.Unhealthy, "check-health finds it unhealthy")
	}
}

// timeOut fails a visit that has outlasted the node's timeout.
func (r *roll) timeOut(ctx context.Context, v *visit, node cluster.Node) {
	v.failure = fmt.Sprintf("%s after %s", r.whyOverdue(v, node), r.NodeTimeout)
	left := r.cancelTasks(ctx, v)
	if len(left) > 0 {
		v.failure += fmt.Sprintf(", and its task %s may still run", strings.Join(left, ", "))
	}
}

func (r *roll) whyOverdue(v *visit, node cluster.Node) string {
	switch {
	case node.Lost:
		return "its agent is still lost"
	case r.outcome.StageOf(node.Name) == Acting:
		return r.Work.Wording().Overdue
	case v.healthProblem != "":
		return fmt.Sprintf("its checks still fail (%s)", v.healthProblem)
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
	lastLine := stderr[strings.LastIndexByte(stderr, '\n')+1:]
	return fmt.Sprintf("%s (%.200s)", failure, lastLine)
}
