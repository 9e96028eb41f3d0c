package upgrade

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/report"
)

// upgradeClients upgrades the login and REST nodes, one at a time. It waits for a login node's srun and salloc
// commands, which may yet load a plugin of the old release.
func (u *upgrade) upgradeClients(ctx context.Context) error {
	oldClient := func(m *cluster.Member) bool { return m.Role == cluster.Client && reachable(m) && u.behind(m) }
	// An srun of 26.05 that has waited in the queue fails on a node of 24.11.
	oldNodes := u.where(func(m *cluster.Member) bool { return m.Role == cluster.Compute && u.behind(m) })
	if len(oldNodes) > 0 && len(u.where(oldClient)) > 0 {
		return fmt.Errorf("%w. The login and REST nodes wait for that, since a newer srun can fail on an older node", leftBehind(oldNodes))
	}
	for {
		left := u.where(oldClient)
		if len(left) == 0 {
			return nil
		}
		next, err := u.awaitIdleClient(ctx, left)
		if err != nil {
			return err
		}
		if err := u.install(ctx, next); err != nil {
			return err
		}
	}
}

// awaitIdleClient returns the first of the clients that is found without a session.
func (u *upgrade) awaitIdleClient(ctx context.Context, clients []*cluster.Member) (idle *cluster.Member, err error) {
	err = u.Cluster.Poll(ctx, engine.Pauses(), func() (bool, error) {
		if err := u.step(ctx, report.StepStatus, clients...); err != nil {
			return false, err
		}
		for _, client := range clients {
			if len(client.Sessions) == 0 || u.underJobs {
				idle = client
				return true, nil
			}
		}
		u.showWaitForSessions(clients[0])
		return false, nil
	})
	return idle, err
}

func (u *upgrade) showWaitForSessions(member *cluster.Member) {
	u.Progress.Waiting(fmt.Sprintf("Waiting for %s on %s; --under-jobs does not wait", member.Sessions[0], member.Name))
}
