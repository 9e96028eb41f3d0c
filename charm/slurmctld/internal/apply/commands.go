package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// giveCommands goes on past a command that Slurm refuses. The next pass will see that it had no effect.
func (a *applier) giveCommands(ctx context.Context, commands pass.Commands) error {
	touched, err := a.touchedSince(ctx, commands)
	if err != nil {
		return pass.NoAnswer(err)
	}
	retried := false
	for _, step := range commands.Steps {
		step.Nodes = slices.DeleteFunc(slices.Clone(step.Nodes), func(name string) bool { return touched[name] })
		if err := a.giveCommand(ctx, step); errors.Is(err, slurm.ErrUnreachable) {
			return err
		} else if err != nil {
			a.unit.Log().Warn("Slurm refused a step", "action", step.Action, "cause", err)
		}
		retried = commands.Ledger.Done(step) || retried
	}
	if !retried {
		return nil
	}
	a.changedSlurm = true
	// A retry that the ledger has counted is not made again, so it must outlast a crash.
	if err := a.store.RequireSave(ctx); err != nil {
		return err
	}
	return a.saveChanged(commands.Ledger)
}

// touchedSince returns the nodes that someone has drained or resumed since they were observed. Slurm
// has no conditional update, so looking again just before is the best protection that their drain can have.
func (a *applier) touchedSince(ctx context.Context, commands pass.Commands) (touched map[string]bool, err error) {
	if !slices.ContainsFunc(commands.Steps, func(step membership.Step) bool { return len(step.Nodes) > 0 }) {
		return touched, nil
	}
	fresh, err := a.slurm.Nodes(ctx)
	current := make(map[string]*slurm.Node, len(fresh))
	for i := range fresh {
		current[fresh[i].Name] = &fresh[i]
	}
	touched = map[string]bool{}
	for _, old := range commands.Seen {
		if now := current[old.Name]; now == nil || now.Reason != old.Reason || !now.ReasonTime.Equal(old.ReasonTime) || now.Drained() != old.Drained() {
			touched[old.Name] = true
		}
	}
	return touched, err
}

func (a *applier) giveCommand(ctx context.Context, step membership.Step) (err error) {
	var nodes slurm.Outcome
	switch step.Action {
	case membership.Register:
		nodes, err = a.slurm.AskToRegister(ctx, step.Nodes)
	case membership.SetPartitionState:
		err = a.slurm.SetPartitionState(ctx, step.Partition, step.State)
	case membership.RetryJob:
		err = a.slurm.RetryJob(ctx, step.Job)
	case membership.RestateJob:
		err = a.slurm.RestateNodeCount(ctx, step.Job)
	default:
		nodes, err = a.setNodes(ctx, string(step.Action), step.Nodes, step.Reason)
	}
	if step.Nodes = nodes.Done; len(step.Nodes) > 0 || err == nil && step.Target() != "" {
		a.changedSlurm = true
		a.unit.Log().Info(string(step.Action), "target", step.Target(), "detail", step.Detail(), "why", step.Why)
	}
	return err
}

func (a *applier) updateNodes(ctx context.Context, step pass.UpdateNodes) (err error) {
	a.outcome.Nodes, err = a.setNodes(ctx, step.State, step.Nodes, step.Text)
	return err
}

func (a *applier) setNodes(ctx context.Context, state string, names []string, reason string) (slurm.Outcome, error) {
	switch state {
	case "drain":
		return a.slurm.Drain(ctx, names, reason)
	case "down":
		return a.slurm.Down(ctx, names, reason)
	case "fail":
		return a.slurm.Fail(ctx, names, reason)
	case "undrain":
		return a.slurm.Undrain(ctx, names)
	case "resume":
		return a.slurm.Resume(ctx, names)
	}
	return slurm.Outcome{}, fmt.Errorf("cannot set nodes to %q", state)
}
