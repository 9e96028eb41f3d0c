package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// sessionCheck asks an empty node's unit for the srun and salloc commands on its machine. Their jobs run on
// other nodes, and would end with a reboot or could fail on new packages.
type sessionCheck struct {
	question
	// answered is when the unit last answered, or else when it was first asked.
	answered time.Time
	sessions []string
	failure  string
}

// withoutSessions returns the nodes whose units have just reported no session.
func (r *roll) withoutSessions(ctx context.Context, nodes []cluster.Node) ([]cluster.Node, error) {
	var free []cluster.Node
	for _, node := range nodes {
		check := r.sessionChecks[node.Name]
		if check == nil {
			check = &sessionCheck{answered: r.Cluster.Now()}
			r.sessionChecks[node.Name] = check
		}
		answered, err := r.checkSessions(ctx, check, node)
		switch {
		case err != nil:
			return nil, err
		case answered && len(check.sessions) == 0:
			free = append(free, node)
		case r.Cluster.Now().Sub(check.answered) >= r.NodeTimeout:
			r.failure = fmt.Errorf("the roll has stopped at %s: its unit has not listed its sessions within %s (%s)",
				node.Name, r.NodeTimeout, cmp.Or(check.failure, "its agent does not answer"))
			return nil, nil
		}
	}
	return free, nil
}

// checkSessions reports whether the unit has just answered.
func (r *roll) checkSessions(ctx context.Context, check *sessionCheck, node cluster.Node) (answered bool, err error) {
	task, err := check.poll(ctx, r.Cluster, node.Lost, func() (string, error) {
		return r.Cluster.StartAction(ctx, node.Unit, cluster.UpgradeAction, cluster.Params{Upgrade: &cluster.UpgradeParams{Step: report.StepStatus}})
	})
	if err != nil || !task.Finished {
		return false, err
	}
	return check.take(task, r.Cluster.Now()), nil
}

func (c *sessionCheck) take(task cluster.Task, now time.Time) (answered bool) {
	var answer report.Upgrade
	if err := json.Unmarshal([]byte(task.Results["json"]), &answer); err != nil || task.Failure != "" {
		c.failure = cmp.Or(task.Failure, "its answer cannot be read")
		return false
	}
	c.answered = now
	c.sessions = answer.Sessions
	return true
}

// awaitingDrain says what keeps the work from starting on the draining nodes.
func (r *roll) awaitingDrain(snapshot *cluster.Snapshot, draining []cluster.Node) (waits []string) {
	var others, asked []cluster.Node
	for _, node := range draining {
		switch check := r.sessionChecks[node.Name]; {
		case check == nil || !node.Cleared():
			others = append(others, node)
		case len(check.sessions) > 0:
			waits = append(waits, check.sessions[0]+" on "+node.Name)
		default:
			asked = append(asked, node)
		}
	}
	if len(asked) > 0 {
		waits = append(waits, "the list of sessions on "+listOf(asked))
	}
	if len(others) > 0 {
		waits = append(waits, r.awaitingJobs(snapshot, others))
	}
	return waits
}
