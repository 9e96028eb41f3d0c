package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// abort puts back the packages and the data from before an upgrade that has not reached the nodes.
func abort(ctx context.Context, s engine.Session, force bool) (engine.Result, error) {
	u := &upgrade{Session: s}
	if err := u.survey(ctx); err != nil {
		return nil, err
	}
	begun := u.where(midUpgrade)
	if len(begun) == 0 {
		s.Preview.Say("There is nothing to put back: no upgrade has begun, or it has reached the nodes.")
		err := u.releaseNodes(ctx)
		return u.outcome(), err
	}
	if err := u.previewAbort(ctx, begun, force); err != nil {
		return u.outcome(), err
	}
	agreed, err := s.Begin(ctx)
	if !agreed {
		return u.outcome(), err
	}
	defer s.Progress.Clear()
	if err := u.goBack(ctx, begun, force); err != nil {
		// The only way on is to finish going back.
		unfinished := u.unfinishedOutcome()
		unfinished.Continue = unfinished.Abort
		unfinished.Abort = ""
		return unfinished, err
	}
	return u.outcome(), nil
}

// previewAbort says what will be put back, and refuses if that is impossible or, without force, loses anything.
func (u *upgrade) previewAbort(ctx context.Context, begun []*cluster.Member, force bool) error {
	ahead := u.where(func(m *cluster.Member) bool {
		return m.Role == cluster.Controller && m.Leads && !midUpgrade(m) && slurm.SameRelease(m.Installed, begun[0].To)
	})
	if len(ahead) > 0 && slices.ContainsFunc(begun, func(m *cluster.Member) bool { return m.Leads }) {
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
		u.Preview.Say(fmt.Sprintf("Put Slurm %s back on %s%s.", m.From, m.Name, data))
		if m.Losses != "" {
			losses = append(losses, m.Losses)
		}
	}
	if len(losses) == 0 {
		return nil
	}
	text := strings.Join(losses, ", and ")
	if !force {
		return fmt.Errorf("going back would %s; continue the upgrade, or give --force", text)
	}
	u.Preview.Say("This will " + text + ".")
	return nil
}

// goBack stops the controllers before slurmdbd, and starts them after it.
func (u *upgrade) goBack(ctx context.Context, begun []*cluster.Member, force bool) error {
	order := leaderLast(begun)
	slices.SortStableFunc(order, func(a, b *cluster.Member) int { return cmp.Compare(b.Role, a.Role) })
	for _, m := range order {
		if m.Ran && m.Leads {
			u.Progress.Event("Restoring the data of " + m.Name)
		}
		if err := u.Cluster.Step(ctx, cluster.UpgradeParams{Step: report.StepRestore, Force: force}, m); err != nil {
			return err
		}
	}
	for _, m := range order {
		u.Progress.Event(fmt.Sprintf("Installing Slurm %s on %s", m.From, m.Name))
		if err := u.Cluster.Step(ctx, cluster.UpgradeParams{Step: report.StepRevert, Force: force}, m); err != nil {
			return err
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
