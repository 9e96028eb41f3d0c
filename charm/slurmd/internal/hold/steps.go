package hold

import (
	"context"
	"time"

	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
)

// killTimeout is how long requeued jobs get to exit. Slurm's KillWait is 30 s by default.
const killTimeout = time.Minute

// drain returns nil once slurmctld has confirmed that the node takes no new job.
func (n *leavingNode) drain(ctx context.Context) error {
	// Nothing may come between the reading and the drain, or the drain could replace one that an operator sets meanwhile.
	node, err := local.Node(ctx, n.host, n.name)
	if err != nil || !n.wait.needsDrain(node) {
		return err
	}
	_, err = local.Client(n.host).Drain(ctx, []string{n.name}, n.wait.reason)
	return err
}

// requeueJobs sets the node DOWN. If slurmctld does not answer now, it sets the node DOWN itself once slurmd is gone.
func (n *leavingNode) requeueJobs(ctx context.Context, why string) {
	node, err := local.Node(ctx, n.host, n.name)
	if err != nil {
		return
	}
	if _, err := local.Client(n.host).Down(ctx, []string{n.name}, downReason(node, why)); err != nil {
		return
	}
	// slurmd must live until it has killed the jobs. Otherwise a job would run twice at once, if this machine stays.
	poll := host.Poll{Interval: time.Second, Timeout: killTimeout}
	_, _ = poll.Until(ctx, n.host.Clock, func() (bool, error) {
		return local.ReadJobs(ctx, n.host, n.name).Work().Level == shared.Idle, nil
	})
}
