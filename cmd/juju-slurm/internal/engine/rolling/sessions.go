package rolling

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/report"
)

// sessionCheck asks an empty node's unit for the srun and salloc commands on its machine. Their jobs run on
// other nodes, and would end with a reboot or could fail on new packages.
type sessionCheck struct {
	engine.Query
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
			reason := cmp.Or(check.failure, "its agent does not answer")
			r.fail(node.Name, fmt.Sprintf("its unit has not listed its sessions within %s (%s)", r.NodeTimeout, reason))
			return nil, nil
		}
	}
	return free, nil
}

// checkSessions reports whether the unit has just answered.
func (r *roll) checkSessions(ctx context.Context, check *sessionCheck, node cluster.Node) (answered bool, err error) {
	task, err := check.Check(ctx, r.Cluster, node.Lost, func() (string, error) {
		return r.Cluster.StartAction(ctx, node.Unit, cluster.UpgradeAction, cluster.Params{Upgrade: &cluster.UpgradeParams{Step: report.StepStatus}})
	})
	if err != nil || !task.Finished {
		return false, err
	}
	return check.record(task, r.Cluster.Now()), nil
}

// record stores the answer of a finished task, and reports whether the task has one.
func (c *sessionCheck) record(task cluster.Task, now time.Time) (answered bool) {
	var answer report.Upgrade
	err := json.Unmarshal([]byte(task.Results["json"]), &answer)
	if err != nil || task.Failure != "" {
		c.failure = cmp.Or(task.Failure, "its answer cannot be read")
		return false
	}
	c.answered = now
	c.sessions = answer.Sessions
	return true
}

// drainWaits says what keeps the work from starting on the draining nodes.
func (r *roll) drainWaits(snapshot *cluster.Snapshot, draining []cluster.Node) (waits []string) {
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
		waits = append(waits, "the list of sessions on "+cluster.List(asked))
	}
	if len(others) > 0 {
		waits = append(waits, r.DescribeDrain(snapshot, others))
	}
	return waits
}
