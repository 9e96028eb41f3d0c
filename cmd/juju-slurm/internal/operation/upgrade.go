package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
)

// UpgradeSpec is an upgrade of Slurm on the whole cluster.
type UpgradeSpec struct {
	// To is a release such as 26.05. If it is empty, one is chosen.
	To             string
	MaxUnavailable Budget
	NodeTimeout    time.Duration
	// UnderJobs upgrades a node without waiting for its jobs.
	UnderJobs bool
	// Flags repeat all that in the command that continues the upgrade.
	Flags []string
}

// upgrade keeps no progress of its own: each unit says how far it has come.
type upgrade struct {
	Session
	UpgradeSpec
	members []*cluster.Member
	// stillTagged holds the lost units whose nodes an earlier run has drained.
	stillTagged []*cluster.Member
}

// Upgrade takes the cluster to another release of Slurm, or continues to.
func (s Session) Upgrade(ctx context.Context, spec UpgradeSpec) (*Outcome, error) {
	u := &upgrade{Session: s, UpgradeSpec: spec}
	if err := u.survey(ctx); err != nil {
		return nil, err
	}
	if err := u.check(ctx); err != nil {
		return u.outcome(), err
	}
	if left, err := u.hasWork(ctx); err != nil {
		return u.outcome(), err
	} else if !left {
		s.Preview.Say(fmt.Sprintf("There is nothing to upgrade. For a release after %s, set package-source on each application.", u.To))
		return u.outcome(), nil
	}
	u.explain()
	if begun, err := s.begin(ctx); !begun {
		return u.outcome(), err
	}
	defer s.Progress.Clear()
	for _, stage := range []func(context.Context) error{u.resumeAccounting, u.upgradeKeepers, u.upgradeNodes, u.commit, u.upgradeClients, u.checkAllDone} {
		if err := stage(ctx); err != nil {
			return u.brokenOff(), err
		}
	}
	s.Progress.Event("The cluster runs Slurm " + u.To)
	return u.outcome(), nil
}

func (u *upgrade) where(fits func(*cluster.Member) bool) []*cluster.Member {
	return slices.DeleteFunc(slices.Clone(u.members), func(m *cluster.Member) bool { return !fits(m) })
}

// reachable reports a unit that can run an action. One that is being removed may be held in a hook.
func reachable(m *cluster.Member) bool { return !m.Lost && !m.Dying && !m.Foreign }

// keepsData reports a slurmdbd or a slurmctld.
func keepsData(m *cluster.Member) bool { return m.Role <= cluster.Controller && !m.Foreign }

func (u *upgrade) behind(m *cluster.Member) bool { return !m.Dying && !isRelease(m.Installed, u.To) }

func (u *upgrade) unfinished(m *cluster.Member) bool { return u.behind(m) || m.To != "" }

func isRelease(version, release string) bool { return strings.HasPrefix(version+".", release+".") }

func (u *upgrade) step(ctx context.Context, step report.UpgradeStep, members ...*cluster.Member) error {
	return u.Cluster.Step(ctx, cluster.UpgradeParams{Step: step, Release: u.To}, members...)
}

func unitsOf(members []*cluster.Member) string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return view.List(names)
}

// upgradeClients waits for a login node's srun and salloc commands, which may yet load a plugin.
func (u *upgrade) upgradeClients(ctx context.Context) error {
	oldClient := func(m *cluster.Member) bool { return m.Role == cluster.Client && reachable(m) && u.behind(m) }
	// An srun of 26.05 that has waited in the queue fails on a node of 24.11.
	oldNodes := u.where(func(m *cluster.Member) bool { return m.Role == cluster.Compute && u.behind(m) })
	if len(oldNodes) > 0 && len(u.where(oldClient)) > 0 {
		return fmt.Errorf("%w. The login and REST nodes wait for that, since a newer srun can fail on an older node", leftBehind(oldNodes))
	}
	for pause := minPause; ; pause = min(pause*5/4, maxPause) {
		left := u.where(oldClient)
		if err := u.step(ctx, report.StepStatus, left...); err != nil || len(left) == 0 {
			return err
		}
		next := slices.IndexFunc(left, func(m *cluster.Member) bool { return len(m.Sessions) == 0 || u.UnderJobs })
		if next < 0 {
			if err := u.pauseForSessions(ctx, left[0], pause); err != nil {
				return err
			}
			continue
		}
		if err := u.install(ctx, left[next]); err != nil {
			return err
		}
	}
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
	keepers := u.where(func(m *cluster.Member) bool { return slices.Contains(units, m) && u.behind(m) })
	if err := u.emptySharedMachines(ctx, keepers); err != nil {
		return err
	}
	if u.UnderJobs {
		return nil
	}
	for pause := minPause; ; pause = min(pause*5/4, maxPause) {
		if err := u.step(ctx, report.StepStatus, keepers...); err != nil {
			return err
		}
		busy := slices.IndexFunc(keepers, func(m *cluster.Member) bool { return len(m.Sessions) > 0 })
		if busy < 0 {
			return nil
		}
		if err := u.pauseForSessions(ctx, keepers[busy], pause); err != nil {
			return err
		}
	}
}

func (u *upgrade) pauseForSessions(ctx context.Context, member *cluster.Member, pause time.Duration) error {
	u.Progress.Waiting(fmt.Sprintf("Waiting for %s on %s; --under-jobs does not wait", member.Sessions[0], member.Name))
	return u.Cluster.Sleep(ctx, pause)
}

func (u *upgrade) install(ctx context.Context, member *cluster.Member) error {
	u.Progress.Event(fmt.Sprintf("Installing Slurm %s on %s", u.To, member.Name))
	if err := u.step(ctx, report.StepInstall, member); err != nil {
		member.Installed = ""
		return err
	} else if u.behind(member) {
		return fmt.Errorf("apt has left Slurm %s on %s; see its /etc/apt/preferences.d", member.Installed, member.Name)
	}
	for _, neighbour := range u.where(func(m *cluster.Member) bool { return m.Machine == member.Machine }) {
		neighbour.Installed = member.Installed
	}
	return nil
}

func (u *upgrade) checkAllDone(context.Context) error {
	left := u.where(func(m *cluster.Member) bool { return u.behind(m) || slices.Contains(u.stillTagged, m) })
	if len(left) > 0 {
		return leftBehind(left)
	}
	return nil
}

func leftBehind(members []*cluster.Member) error {
	return fmt.Errorf("cannot upgrade %s: lost, not in the cluster, or in other maintenance", unitsOf(members))
}

func (u *upgrade) outcome() *Outcome {
	outcome := newOutcome(nil, nil, nil)
	for _, m := range u.members {
		outcome.Units = append(outcome.Units, UnitOutcome{Unit: m.Name, Slurm: m.Installed, Stopped: m.Stopped, Backup: m.Backup})
	}
	return outcome
}

func (u *upgrade) brokenOff() *Outcome {
	outcome := u.outcome()
	outcome.brokenOff, outcome.Continue = true, u.command("upgrade", u.Flags...)
	if len(u.where(func(m *cluster.Member) bool { return m.To != "" })) > 0 {
		outcome.Abort = u.command("upgrade", "--abort")
	}
	return outcome
}
