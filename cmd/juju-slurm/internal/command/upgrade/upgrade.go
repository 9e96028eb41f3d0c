package upgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// request is the upgrade that an operator has asked for.
type request struct {
	// release is such as 26.05. If it is empty, one is chosen.
	release        string
	maxUnavailable amount.Amount
	nodeTimeout    time.Duration
	// underJobs upgrades a node without waiting for its jobs.
	underJobs bool
	// flags repeat the request in the command that continues the upgrade.
	flags []string
}

// upgrade keeps no progress of its own: each unit says how far it has come.
type upgrade struct {
	engine.Session
	request
	members []*cluster.Member
	// stillTagged holds the lost units whose nodes an earlier run has drained.
	stillTagged []*cluster.Member
}

// run takes the cluster to another release of Slurm, or continues to.
func run(ctx context.Context, s engine.Session, req request) (engine.Result, error) {
	u := &upgrade{Session: s, request: req}
	if err := u.survey(ctx); err != nil {
		return nil, err
	}
	if err := u.check(ctx); err != nil {
		return u.outcome(), err
	}
	hasWork, err := u.hasWork(ctx)
	if err != nil {
		return u.outcome(), err
	}
	if !hasWork {
		s.Preview.Say(fmt.Sprintf("There is nothing to upgrade. For a release after %s, set package-source on each application.", u.release))
		return u.outcome(), nil
	}
	u.preview()
	begun, err := s.Begin(ctx)
	if !begun {
		return u.outcome(), err
	}
	defer s.Progress.Clear()
	phases := []func(context.Context) error{u.resumeAccounting, u.upgradeStateful, u.upgradeNodes, u.commit, u.upgradeClients, u.checkAllDone}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return u.unfinishedOutcome(), err
		}
	}
	s.Progress.Event("The cluster runs Slurm " + u.release)
	return u.outcome(), nil
}

func (u *upgrade) where(fits func(*cluster.Member) bool) []*cluster.Member {
	return slices.DeleteFunc(slices.Clone(u.members), func(m *cluster.Member) bool { return !fits(m) })
}

// reachable reports a unit that can run an action. A unit that is being removed may be held in a hook.
func reachable(m *cluster.Member) bool { return !m.Lost && !m.Dying && !m.Foreign }

// stateful reports a slurmdbd or a slurmctld, whose data a new release converts.
func stateful(m *cluster.Member) bool { return m.Role <= cluster.Controller && !m.Foreign }

// midUpgrade reports a stateful daemon whose upgrade has begun and can still be undone.
func midUpgrade(m *cluster.Member) bool { return m.To != "" }

// behind reports a unit that stays in the cluster and lacks the release.
func (u *upgrade) behind(m *cluster.Member) bool {
	return !m.Dying && !slurm.SameRelease(m.Installed, u.release)
}

func (u *upgrade) unfinished(m *cluster.Member) bool { return u.behind(m) || midUpgrade(m) }

func (u *upgrade) step(ctx context.Context, step report.UpgradeStep, members ...*cluster.Member) error {
	return u.Cluster.Step(ctx, cluster.UpgradeParams{Step: step, Release: u.release}, members...)
}

func unitsOf(members []*cluster.Member) string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return words.Names(names)
}

func (u *upgrade) install(ctx context.Context, member *cluster.Member) error {
	u.Progress.Event(fmt.Sprintf("Installing Slurm %s on %s", u.release, member.Name))
	if err := u.step(ctx, report.StepInstall, member); err != nil {
		member.Installed = "" // Its packages may be half installed.
		return err
	}
	if u.behind(member) {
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
