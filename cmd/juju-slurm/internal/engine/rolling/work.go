// Package rolling takes nodes through some work, a few at a time. Each node is drained, waits for its jobs, gets
// the work, passes its health checks, and returns to service.
package rolling

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/internal/amount"
)

// DefaultNodeTimeout allows for a large server's reboot.
const DefaultNodeTimeout = 30 * time.Minute

// Work is what a roll does on each machine, such as a reboot.
type Work interface {
	// Start queues the work on a unit, and returns the task's id. One roll may queue the work on a unit more than
	// once, as after a dropped connection, so the work must be safe to repeat.
	Start(ctx context.Context, c *cluster.Cluster, unit string, roll tag.RollID, timeout time.Duration) (string, error)
	// Judge reads a task that has finished.
	Judge(task cluster.Task) Verdict
	// Requeues reports whether a task that stays unfinished is queued again, in case Juju has lost it.
	Requeues() bool
	// TookEffect reports whether Slurm's record of a node agrees with the work, once the task has succeeded.
	TookEffect(node cluster.Node) bool
	Wording() Wording
}

// Verdict is what a finished task says about the work.
type Verdict int

// The verdicts. After an inconclusive task, the work is started again.
const (
	WorkInconclusive Verdict = iota
	WorkSucceeded
	WorkFailed
)

// JudgeByExit is the verdict on a task whose own success or failure is that of the work.
func JudgeByExit(task cluster.Task) Verdict {
	if task.Failure != "" {
		return WorkFailed
	}
	return WorkSucceeded
}

// Wording is how progress and errors describe some work.
type Wording struct {
	// Starting and Awaited are formats with one %s for the nodes, such as "Rebooting %s" and "%s to reboot".
	Starting, Awaited string
	// Overdue is said of a node whose work has outlasted its timeout, such as "it has not rebooted".
	Overdue string
}

// Spec is a roll's work, and the rules by which nodes get it.
type Spec struct {
	ID   tag.RollID
	Work Work
	// Targets name the nodes that MaxUnavailable is about.
	Targets        []string
	MaxUnavailable amount.Amount
	// NodeTimeout limits each node's time from the start of its work until it is back in service.
	NodeTimeout time.Duration

	// IgnoreOtherDrains counts only the roll's own nodes against MaxUnavailable.
	IgnoreOtherDrains bool
	// UnderJobs starts the work once a node is drained, without waiting for its jobs.
	UnderJobs bool
	// AwaitSessions also waits for the srun and salloc commands on a node's machine.
	AwaitSessions bool
	// ExcuseUnhealthy does not hold its checks against a node that was unhealthy or silent before the work.
	ExcuseUnhealthy bool
	// BeforeWork, if set, is called each time that work is about to start on some nodes.
	BeforeWork func(context.Context) error
}

// The stages that only a roll has.
var (
	Acting    = engine.Stage{Name: "acting", Meaning: "drained; the command or reboot goes on"}
	Checking  = engine.Stage{Name: "checking", Meaning: "drained; waits for its checks"}
	Returning = engine.Stage{Name: "returning", Meaning: "returning to service"}
	Failed    = engine.Stage{Name: "failed", Meaning: "failed, and stays drained"}
	Skipped   = engine.Stage{Name: "skipped", Meaning: "skipped, since it is leaving or in other maintenance"}
)

// StageOf reads a node's stage from its maintenance.
func StageOf(n cluster.Node) engine.Stage {
	_, step := tag.RollOf(n)
	switch {
	case !n.Maintenance:
		return engine.Untouched
	case step == tag.Acting:
		return Acting
	case step == tag.Failed:
		return Failed
	}
	return engine.Draining
}

// Eligible reports whether a roll may take the node: it is neither leaving nor in other maintenance.
func Eligible(n cluster.Node) bool { return !n.Going() && (tag.InRoll(n) || !n.Maintenance) }

// Staying leaves out the nodes that will never take a job again. They count for nothing in MaxUnavailable.
func Staying(nodes []cluster.Node) []cluster.Node { return cluster.Without(nodes, cluster.Node.Going) }
