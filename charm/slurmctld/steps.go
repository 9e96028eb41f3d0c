package slurmctld

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// runSteps gives Slurm the plan's commands, and reports whether there is something new to see.
func (c *controller) runSteps(ctx context.Context, s *survey) (acted bool, err error) {
	touched, err := c.touchedSince(ctx, s)
	if err != nil {
		return false, err
	}
	noted := false
	for _, step := range s.plan.Steps {
		step.Nodes = slices.DeleteFunc(slices.Clone(step.Nodes), func(name string) bool { return touched[name] })
		done, err := c.runStep(ctx, step)
		if errors.Is(err, slurm.ErrUnreachable) {
			return acted, silent(err)
		} else if err != nil {
			c.unit.Log().Warn("Slurm refused a step", "action", step.Action, "cause", err)
		}
		acted = acted || done
		noted = s.plan.Ledger.Done(step) || noted
	}
	if noted {
		return true, c.saveLedger(s.plan.Ledger)
	}
	return acted, nil
}

// touchedSince returns the nodes that someone has drained or resumed since they were observed.
// Slurm has no conditional update, so looking again just before is the most that protects their drain.
func (c *controller) touchedSince(ctx context.Context, s *survey) (map[string]bool, error) {
	if !slices.ContainsFunc(s.plan.Steps, func(step membership.Step) bool { return len(step.Nodes) > 0 }) {
		return map[string]bool{}, nil
	}
	fresh, err := c.slurm.Nodes(ctx)
	if err != nil {
		return nil, silent(err)
	}
	current := make(map[string]*slurm.Node, len(fresh))
	for i := range fresh {
		current[fresh[i].Name] = &fresh[i]
	}
	touched := map[string]bool{}
	for _, old := range s.observed.Nodes {
		now := current[old.Name]
		if now == nil || now.Reason != old.Reason || !now.ReasonTime.Equal(old.ReasonTime) ||
			now.Flags.HasAny(slurm.FlagDrain) != old.Flags.HasAny(slurm.FlagDrain) {
			touched[old.Name] = true
		}
	}
	return touched, nil
}

func (c *controller) runStep(ctx context.Context, step membership.Step) (done bool, err error) {
	var outcome slurm.Outcome
	switch step.Action {
	case membership.Drain:
		outcome, err = c.slurm.Drain(ctx, step.Nodes, step.Reason)
	case membership.Down:
		outcome, err = c.slurm.Down(ctx, step.Nodes, step.Reason)
	case membership.Undrain:
		outcome, err = c.slurm.Undrain(ctx, step.Nodes)
	case membership.Resume:
		outcome, err = c.slurm.Resume(ctx, step.Nodes)
	case membership.SetPartitionState:
		err = c.slurm.SetPartitionState(ctx, step.Partition, step.State)
		done = err == nil
	case membership.RetryJob:
		err = c.slurm.RetryJob(ctx, step.Job)
		done = err == nil
	case membership.RestateJob:
		err = c.slurm.RestateNodeCount(ctx, step.Job)
		done = err == nil
	default:
		return false, fmt.Errorf("cannot run the step %q", step.Action)
	}
	if done = done || len(outcome.Done) > 0; done {
		step.Nodes = outcome.Done
		described := describeStep(step)
		c.unit.Log().Info(described.Action, "target", described.Target, "detail", described.Detail)
	}
	return done, err
}

func silent(err error) error {
	return juju.Waiting("no answer from Slurm, so nothing changes; see systemctl status slurmctld: %v", err)
}
