package slurmctld

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// maxRounds bounds a pass. What is left waits for the timer.
	maxRounds = 5
	// reconfigureGap spaces reconfigures, each of which restarts every slurmd.
	reconfigureGap = 10 * time.Second
)

// converge surveys and acts until there is nothing more to do now. It returns the last survey.
func (c *controller) converge(ctx context.Context) (s *survey, err error) {
	c.unit.SetPorts(juju.TCP(config.Port))
	for round, loads := 1, 0; ; round++ {
		if s, err = c.survey(ctx); err != nil {
			return nil, err
		}
		if round == maxRounds {
			c.pending = true
			return s, nil
		}
		if !s.observed.Known {
			if err := c.revive(ctx, s); err != nil {
				return s, err
			}
			continue
		}
		if err := c.saveLedger(s.plan.Ledger); err != nil {
			return s, err
		}
		acted, err := c.runSteps(ctx, s)
		if err != nil {
			return s, err
		}
		// What the steps did may let the layout go further, and so save a reconfigure.
		if acted && round < maxRounds-2 {
			continue
		}
		loaded, err := c.reload(ctx, s, loads == 0)
		if loaded {
			loads++
		}
		if err != nil || !acted && !loaded {
			return s, err
		}
	}
}

// revive starts a daemon that is down, on a layout from which nothing has been taken away.
func (c *controller) revive(ctx context.Context, s *survey) error {
	switch {
	case s.daemon.Masked && !s.daemon.Running():
		return juju.Blocked("slurmctld is masked, so nothing changes; run `systemctl unmask slurmctld`")
	case s.daemon.Running() && !s.candidate.Misplaced() && !errors.Is(s.slurmErr, slurm.ErrBadConfig):
		return silent(s.slurmErr)
	}
	if err := c.saveLedger(s.plan.Ledger); err != nil {
		return err
	}
	c.unit.Log().Info("starting slurmctld", "cause", s.slurmErr)
	return unlessSilent(s.candidate.Load(ctx, c.slurm, nil))
}

// reload has slurmctld load the plan's layout if it must and may, and reports whether it was asked to.
func (c *controller) reload(ctx context.Context, s *survey, allowed bool) (asked bool, err error) {
	c.pending = c.pending || s.candidate.Postponed()
	due := (s.plan.Reload || s.candidate.Due(s.loaded)) && s.candidate.Refusal(s.loaded) == ""
	since := c.host.Clock.Now().Sub(s.candidate.LoadedAt(s.loaded))
	if !due || !allowed || since >= 0 && since < reconfigureGap {
		c.pending = c.pending || due
		return false, s.candidate.Keep(ctx, s.loaded)
	}
	// A reconfigure undoes a partition state that an operator has set since the survey.
	partitions, err := c.slurm.Partitions(ctx)
	if err != nil {
		return false, silent(err)
	}
	if !slices.Equal(partitions, s.observed.Partitions) {
		c.pending = true
		return false, nil
	}
	c.unit.Log().Info("reconfiguring Slurm")
	return true, unlessSilent(s.candidate.Load(ctx, c.slurm, &s.loaded))
}

func unlessSilent(err error) error {
	if errors.Is(err, slurm.ErrUnreachable) {
		return silent(err)
	}
	return err
}
