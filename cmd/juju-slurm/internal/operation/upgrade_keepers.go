package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// startGrace allows for a daemon that exits once, and is started again with its last good settings.
const startGrace = 90 * time.Second

func (u *upgrade) unfinishedKeepers(role cluster.Role) []*cluster.Member {
	return u.where(func(m *cluster.Member) bool { return m.Role == role && keepsData(m) && u.unfinished(m) })
}

// resumeAccounting brings back a slurmdbd that an earlier run has left stopped. The wait for the controllers'
// machines has no limit, and slurmctld discards records once too many are unsent.
func (u *upgrade) resumeAccounting(ctx context.Context) error {
	accounting := u.unfinishedKeepers(cluster.Accounting)
	stopped := slices.ContainsFunc(accounting, func(m *cluster.Member) bool { return m.Stopped })
	if !stopped {
		return nil
	}
	if shareAMachine(accounting, u.unfinishedKeepers(cluster.Controller)) {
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

// upgradeKeepers upgrades slurmdbd, and then the controllers.
func (u *upgrade) upgradeKeepers(ctx context.Context) error {
	if err := u.awaitIdleMachines(ctx, u.where(keepsData)); err != nil {
		return err
	}
	accounting := u.unfinishedKeepers(cluster.Accounting)
	controllers := u.unfinishedKeepers(cluster.Controller)
	// This shows that the state can be backed up, while there is nothing to undo yet.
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

func shareAMachine(some, others []*cluster.Member) bool {
	return slices.ContainsFunc(some, func(m *cluster.Member) bool { return onMachineOf(others, m.Machine) })
}

func onMachineOf(members []*cluster.Member, machine string) bool {
	return slices.ContainsFunc(members, func(m *cluster.Member) bool { return m.Machine == machine })
}

// leaderLast puts the backups first, or they would take over as the leader stops.
func leaderLast(group []*cluster.Member) []*cluster.Member {
	return slices.SortedStableFunc(slices.Values(group), func(a, b *cluster.Member) int { return compareBools(a.Leads, b.Leads) })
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
		m.To, m.Stopped = u.To, true
		if err := u.step(ctx, report.StepStop, m); err != nil {
			return errors.Join(err, u.step(ctx, report.StepStatus, m))
		}
		if m.Backup != "" && !hadBackup {
			u.Progress.Event(fmt.Sprintf("Backed up %s to %s", m.Name, m.Backup))
		}
	}
	return nil
}

func (u *upgrade) installAndStart(ctx context.Context, group []*cluster.Member) error {
	for _, m := range slices.Backward(leaderLast(group)) {
		// The daemon's package can be whole while others are not, so only a start shows that this is done.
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

// awaitUp has no limit for a daemon that runs, since a large database takes hours to convert.
func (u *upgrade) awaitUp(ctx context.Context, m *cluster.Member) error {
	healthy := u.Cluster.Now()
	for pause := minPause; m.Leads; pause = min(pause*5/4, maxPause) {
		if err := u.step(ctx, report.StepStatus, m); err != nil {
			return err
		}
		switch {
		case m.Up:
			u.Progress.Event(fmt.Sprintf("%s runs Slurm %s", m.Name, m.Installed))
			return nil
		case m.Failure == "":
			healthy = u.Cluster.Now()
		case u.Cluster.Now().Sub(healthy) >= startGrace:
			return fmt.Errorf("%s does not start on Slurm %s: %s", m.Name, m.Installed, m.Failure)
		}
		u.Progress.Waiting(fmt.Sprintf("Waiting for %s to convert its data and start", m.Name))
		if err := u.Cluster.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// commit gives up the way back. No controller may be older than a node.
func (u *upgrade) commit(ctx context.Context) error {
	return u.step(ctx, report.StepFinish, u.where(func(m *cluster.Member) bool { return m.To != "" })...)
}

// AbortUpgrade puts back the packages and the data from before an upgrade that has not reached the nodes.
func (s Session) AbortUpgrade(ctx context.Context, force bool) (*Outcome, error) {
	u := &upgrade{Session: s}
	if err := u.survey(ctx); err != nil {
		return nil, err
	}
	begun := u.where(func(m *cluster.Member) bool { return m.To != "" })
	if len(begun) == 0 {
		s.Preview.Say("There is nothing to put back: no upgrade has begun, or it has reached the nodes.")
		return u.outcome(), u.releaseNodes(ctx)
	}
	if err := u.weigh(ctx, begun, force); err != nil {
		return u.outcome(), err
	}
	if agreed, err := s.begin(ctx); !agreed {
		return u.outcome(), err
	}
	defer s.Progress.Clear()
	if err := u.goBack(ctx, begun, force); err != nil {
		outcome := u.brokenOff()
		outcome.Continue, outcome.Abort = outcome.Abort, ""
		return outcome, err
	}
	return u.outcome(), nil
}

func (u *upgrade) weigh(ctx context.Context, begun []*cluster.Member, force bool) error {
	if ahead := u.where(func(m *cluster.Member) bool {
		return m.Role == cluster.Controller && m.Leads && m.To == "" && isRelease(m.Installed, begun[0].To)
	}); len(ahead) > 0 && slices.ContainsFunc(begun, func(m *cluster.Member) bool { return m.Leads }) {
		return fmt.Errorf("cannot go back: %s has finished its upgrade; continue this one", unitsOf(ahead))
	}
	if err := u.step(ctx, report.StepWeigh, begun...); err != nil {
		return err
	}
	var losses []string
	for _, m := range begun {
		data := ""
		if m.Ran && m.Backup != "" {
			data = ", and its data from " + m.Backup
		}
		if u.Preview.Say(fmt.Sprintf("Put Slurm %s back on %s%s.", m.From, m.Name, data)); m.Losses != "" {
			losses = append(losses, m.Losses)
		}
	}
	if text := strings.Join(losses, ", and "); text != "" && !force {
		return fmt.Errorf("going back would %s; continue the upgrade, or give --force", text)
	} else if text != "" {
		u.Preview.Say("This will " + text + ".")
	}
	return nil
}

// goBack stops the controllers before slurmdbd, and starts them after it.
func (u *upgrade) goBack(ctx context.Context, begun []*cluster.Member, force bool) error {
	order := leaderLast(begun)
	slices.SortStableFunc(order, func(a, b *cluster.Member) int { return cmp.Compare(b.Role, a.Role) })
	for _, step := range []report.UpgradeStep{report.StepRestore, report.StepRevert} {
		for _, m := range order {
			if step == report.StepRevert {
				u.Progress.Event(fmt.Sprintf("Installing Slurm %s on %s", m.From, m.Name))
			} else if m.Ran && m.Leads {
				u.Progress.Event("Restoring the data of " + m.Name)
			}
			if err := u.Cluster.Step(ctx, cluster.UpgradeParams{Step: step, Force: force}, m); err != nil {
				return err
			}
		}
	}
	for _, m := range slices.Backward(order) {
		if err := u.step(ctx, report.StepFinish, m); err != nil {
			return err
		}
		u.Progress.Event(fmt.Sprintf("%s is starting on Slurm %s", m.Name, m.Installed))
	}
	return u.releaseNodes(ctx)
}
