package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// survey asks slurmdbd and the controllers where they stand.
func (u *upgrade) survey(ctx context.Context) (err error) {
	u.members, err = u.Cluster.Members(ctx)
	if err != nil {
		return err
	}
	if away := u.where(func(m *cluster.Member) bool { return stateful(m) && !reachable(m) }); len(away) > 0 {
		return fmt.Errorf("cannot go on while %s is lost or being removed, since it could start on data that it cannot read", unitsOf(away))
	}
	return u.Cluster.Step(ctx, cluster.UpgradeParams{Step: report.StepStatus}, u.where(stateful)...)
}

func (u *upgrade) primary() *cluster.Member {
	if found := u.where(func(m *cluster.Member) bool { return m.Role == cluster.Controller && m.Leads }); len(found) > 0 {
		return found[0]
	}
	return nil
}

// chooseRelease takes the release of an unfinished upgrade, or else the requested one, or else the latest on offer.
func (u *upgrade) chooseRelease(ctx context.Context) error {
	if begun := u.where(midUpgrade); len(begun) > 0 {
		if u.release != "" && u.release != begun[0].To {
			return fmt.Errorf("an upgrade to Slurm %s is unfinished; continue it without --to, or give it up with --abort", begun[0].To)
		}
		u.release = begun[0].To
	}
	if u.release != "" {
		return nil
	}
	controller := u.primary()
	current, err := slurm.ParseVersion(controller.Installed)
	if err != nil {
		return err
	}
	older := func(m *cluster.Member) bool {
		has, err := slurm.ParseVersion(m.Installed)
		return reachable(m) && err == nil && has.CompareRelease(current) < 0
	}
	u.release = current.Release()
	if len(u.where(older)) > 0 {
		return nil
	}
	hasRoll, err := u.hasRoll(ctx)
	if hasRoll || err != nil {
		return err
	}
	if err := u.Cluster.Step(ctx, cluster.UpgradeParams{Step: report.StepCheck}, controller); err != nil {
		return err
	}
	for _, offered := range controller.Offered {
		if version, err := slurm.ParseVersion(offered); err == nil && version.CompareRelease(current) > 0 {
			u.release = version.Release()
		}
	}
	return nil
}

// check shows what each unit has and would get, and then refuses if anything speaks against that.
func (u *upgrade) check(ctx context.Context) error {
	if u.primary() == nil {
		return errors.New("cannot upgrade: no controller is in control; see `juju status`")
	}
	if err := u.checkControllerCharm(ctx); err != nil {
		return err
	}
	if err := u.chooseRelease(ctx); err != nil {
		return err
	}
	to, err := slurm.ParseVersion(u.release)
	if err != nil {
		return err
	}
	asked := u.where(func(m *cluster.Member) bool { return reachable(m) && u.behind(m) })
	if len(asked) > 0 {
		u.Progress.Event(fmt.Sprintf("Checking %s for Slurm %s", words.Count(len(asked), "unit"), u.release))
	}
	if err := u.step(ctx, report.StepCheck, asked...); err != nil {
		return err
	}
	u.Preview.Print(view.Releases(u.Preview, u.members, u.release)...)
	problems := map[string][]*cluster.Member{}
	for _, m := range u.members {
		if problem := u.whyNot(m, to); problem != "" {
			problems[problem] = append(problems[problem], m)
		}
	}
	var lines []string
	for _, problem := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, unitsOf(problems[problem])+": "+problem)
	}
	if len(lines) > 0 {
		return fmt.Errorf("cannot upgrade to Slurm %s: %s", u.release, strings.Join(lines, "; "))
	}
	return nil
}

// checkControllerCharm refuses a charm of another release before any daemon is stopped. An upgrade that has
// stopped a daemon already goes on, so that the daemon runs again.
func (u *upgrade) checkControllerCharm(ctx context.Context) error {
	if slices.ContainsFunc(u.members, midUpgrade) {
		return nil
	}
	return u.Cluster.CheckRelease(ctx)
}

// whyNot says why a unit stands in the way of an upgrade to a release, or returns "".
func (u *upgrade) whyNot(m *cluster.Member, to slurm.Version) string {
	has, err := slurm.ParseVersion(m.Installed)
	current, _ := slurm.ParseVersion(u.primary().Installed)
	// A node that is too old even for the present controller has no job to lose.
	cutOff := err == nil && has.CompareRelease(to) < 0 && !to.Serves(has) && (stateful(m) || current.Serves(has))
	switch {
	case m.Dying && cutOff:
		return fmt.Sprintf("it may still have jobs on Slurm %s, which %s cannot talk to; wait until its removal has ended", has.Release(), to.Release())
	case !u.behind(m):
		return ""
	case m.Foreign && (err != nil || !has.Serves(to)):
		return "slurmdbd comes first, and this is not Muster's charm; upgrade it by its own means"
	case cutOff:
		return fmt.Sprintf("Slurm cannot go from %s to %s in one step; give --to a release in between", has.Release(), to.Release())
	}
	return m.Refusal
}

func (u *upgrade) preview() {
	u.Preview.Print("")
	if len(u.where(func(m *cluster.Member) bool { return stateful(m) && u.unfinished(m) })) > 0 {
		u.Preview.Say(fmt.Sprintf("In model %s, slurmdbd and then slurmctld each stop for a backup and their packages. Running jobs go on.", u.Cluster.Name()))
	}
	jobs := "Each first waits for its jobs."
	if u.underJobs {
		jobs = "None waits for its jobs, so a step that starts there meanwhile can fail."
	}
	nodes := len(u.where(func(m *cluster.Member) bool { return m.Role == cluster.Compute }))
	u.Preview.Say(fmt.Sprintf("The nodes are upgraded %d at a time, and the login and REST nodes last. %s", u.maxUnavailable.Of(nodes), jobs))
	if away := u.where(func(m *cluster.Member) bool { return m.Lost && u.behind(m) }); len(away) > 0 {
		u.Preview.Say(fmt.Sprintf("This leaves out %s, whose agent is lost.", unitsOf(away)))
	}
}
