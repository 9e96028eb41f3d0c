package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/report"
)

// startGrace allows for a daemon that exits once, and is started again with its last good settings.
const startGrace = 90 * time.Second

func (u *upgrade) unfinishedStateful(role cluster.Role) []*cluster.Member {
	return u.where(func(m *cluster.Member) bool { return m.Role == role && stateful(m) && u.unfinished(m) })
}

// resumeAccounting brings back a slurmdbd that an earlier run has left stopped. The wait for the controllers'
// machines has no limit, and slurmctld discards records once too many are unsent.
func (u *upgrade) resumeAccounting(ctx context.Context) error {
	accounting := u.unfinishedStateful(cluster.Accounting)
	stopped := slices.ContainsFunc(accounting, func(m *cluster.Member) bool { return m.Stopped })
	if !stopped {
		return nil
	}
	if shareAMachine(accounting, u.unfinishedStateful(cluster.Controller)) {
		return u.restartOldAccounting(ctx, accounting)
	}
	if err := u.awaitIdleMachines(ctx, accounting); err != nil {
		return err
	}
	if err := u.stop(ctx, accounting); err != nil {
		return err
	}
	return u.installAndStart(ctx, accounting)
}

// restartOldAccounting is for a slurmdbd that cannot get its new packages until the controllers have stopped.
func (u *upgrade) restartOldAccounting(ctx context.Context, accounting []*cluster.Member) error {
	changed := slices.ContainsFunc(accounting, func(m *cluster.Member) bool { return m.Ran || !u.behind(m) })
	if changed || u.controllerHasStopped() {
		return nil
	}
	return u.step(ctx, report.StepFinish, accounting...)
}

// upgradeStateful upgrades slurmdbd, and then the controllers.
func (u *upgrade) upgradeStateful(ctx context.Context) error {
	if err := u.awaitIdleMachines(ctx, u.where(stateful)); err != nil {
		return err
	}
	accounting := u.unfinishedStateful(cluster.Accounting)
	controllers := u.unfinishedStateful(cluster.Controller)
	// A first backup proves that the controller's state can be backed up, while there is nothing to undo yet.
	if controller := u.primary(); len(accounting) > 0 && u.behind(controller) && controller.To == "" && accounting[0].To == "" {
		path, err := u.Cluster.CreateBackup(ctx, controller.Name)
		if err != nil {
			return err
		}
		u.Progress.Event(fmt.Sprintf("Backed up %s to %s", controller.Name, path))
	}
	if err := u.stop(ctx, accounting); err != nil {
		return err
	}
	// Daemons on one machine share their packages.
	if shareAMachine(accounting, controllers) {
		if err := u.stop(ctx, controllers); err != nil {
			return err
		}
	}
	if err := u.installAndStart(ctx, accounting); err != nil {
		return err
	}
	if err := u.stop(ctx, controllers); err != nil {
		return err
	}
	return u.installAndStart(ctx, controllers)
}

// controllerHasStopped reports that an earlier run has stopped slurmctld, without which no job or session may end.
func (u *upgrade) controllerHasStopped() bool {
	primary := u.primary()
	return primary.Stopped || primary.Ran
}

// awaitIdleMachines waits for the jobs and sessions on the machines of those units whose packages are to change.
func (u *upgrade) awaitIdleMachines(ctx context.Context, units []*cluster.Member) error {
	if u.controllerHasStopped() {
		return nil
	}
	daemons := u.where(func(m *cluster.Member) bool { return slices.Contains(units, m) && u.behind(m) })
	if err := u.emptySharedMachines(ctx, daemons); err != nil {
		return err
	}
	if u.underJobs {
		return nil
	}
	return u.Cluster.Poll(ctx, engine.Pauses(), func() (bool, error) {
		if err := u.step(ctx, report.StepStatus, daemons...); err != nil {
			return false, err
		}
		for _, daemon := range daemons {
			if len(daemon.Sessions) > 0 {
				u.showWaitForSessions(daemon)
				return false, nil
			}
		}
		return true, nil
	})
}

func shareAMachine(some, others []*cluster.Member) bool {
	return slices.ContainsFunc(some, func(m *cluster.Member) bool { return cluster.AnyOnMachine(others, m.Machine) })
}

// leaderLast puts the standbys first, or they would take over as the leader stops.
func leaderLast(group []*cluster.Member) []*cluster.Member {
	return slices.SortedStableFunc(slices.Values(group), func(a, b *cluster.Member) int { return engine.CompareBools(a.Leads, b.Leads) })
}

func (u *upgrade) stop(ctx context.Context, group []*cluster.Member) error {
	for _, m := range leaderLast(group) {
		if m.Ran {
			continue
		}
		hadBackup := m.Backup != ""
		if !m.Stopped {
			u.Progress.Event("Stopping " + m.Name)
		}
		// The outcome must say so even if the answer is lost.
		m.To = u.release
		m.Stopped = true
		if err := u.step(ctx, report.StepStop, m); err != nil {
			statusErr := u.step(ctx, report.StepStatus, m)
			return errors.Join(err, statusErr)
		}
		if m.Backup != "" && !hadBackup {
			u.Progress.Event(fmt.Sprintf("Backed up %s to %s", m.Name, m.Backup))
		}
	}
	return nil
}

func (u *upgrade) installAndStart(ctx context.Context, group []*cluster.Member) error {
	for _, m := range slices.Backward(leaderLast(group)) {
		// The daemon's package can be installed while others are not, so only a start shows that the install has finished.
		if !m.Ran {
			if err := u.install(ctx, m); err != nil {
				return err
			}
		}
		if !m.Up {
			if err := u.step(ctx, report.StepStart, m); err != nil {
				return err
			}
		}
		if err := u.awaitUp(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// awaitUp waits for the daemon that converts the data. There is no limit while it runs, since a large database
// takes hours to convert.
func (u *upgrade) awaitUp(ctx context.Context, m *cluster.Member) error {
	lastRunning := u.Cluster.Now()
	return u.Cluster.Poll(ctx, engine.Pauses(), func() (bool, error) {
		if !m.Leads {
			return true, nil
		}
		if err := u.step(ctx, report.StepStatus, m); err != nil {
			return false, err
		}
		switch {
		case m.Up:
			u.Progress.Event(fmt.Sprintf("%s runs Slurm %s", m.Name, m.Installed))
			return true, nil
		case m.Failure == "":
			lastRunning = u.Cluster.Now()
		case u.Cluster.Now().Sub(lastRunning) >= startGrace:
			return false, fmt.Errorf("%s does not start on Slurm %s: %s", m.Name, m.Installed, m.Failure)
		}
		u.Progress.Waiting(fmt.Sprintf("Waiting for %s to convert its data and start", m.Name))
		return false, nil
	})
}

// commit gives up the way back. It comes before any node is upgraded, since no controller may be older than a node.
func (u *upgrade) commit(ctx context.Context) error {
	return u.step(ctx, report.StepFinish, u.where(midUpgrade)...)
}
