package nodes

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Commands gives Slurm the planner's steps. It leaves out each node that is no longer as in Seen, and
// counts the retries of jobs in Ledger.
type Commands struct {
	Steps  []membership.Step
	Seen   []slurm.Node
	Ledger state.Ledger
}

func (s Commands) Describe() step.Description {
	return step.Change("give Slurm "+words.Count(len(s.Steps), "command"), "Slurm is not yet as the model wants it")
}

// Do goes on past a command that Slurm refuses. The next pass sees that the command had no effect.
func (s Commands) Do(ctx context.Context, env *step.Env) error {
	touched, err := s.touchedSince(ctx, env.Slurm)
	if err != nil {
		return live.NoAnswerError{Cause: err}
	}
	anyRetried := false
	for _, command := range s.Steps {
		command.Nodes = slices.DeleteFunc(slices.Clone(command.Nodes), func(name string) bool { return touched[name] })
		err := give(ctx, env, command)
		if errors.Is(err, slurm.ErrUnreachable) {
			return live.NoAnswerError{Cause: err}
		}
		if err != nil {
			env.Unit.Log().Warn("Slurm refused a step", "action", command.Action, "cause", err)
		}
		retried := s.Ledger.Done(command)
		anyRetried = anyRetried || retried
	}
	if !anyRetried {
		return nil
	}
	env.ChangedSlurm()
	// A retry that the ledger has counted is not made again, so it must outlast a crash of slurmctld.
	if err := env.Store.RequireSave(ctx); err != nil {
		return live.AsNoAnswer(err)
	}
	return saveAgain(env, s.Ledger)
}

// touchedSince returns the nodes that someone has drained or resumed since they were read. Slurm has
// no conditional update, so a second look just before the command is the best protection for their drain.
func (s Commands) touchedSince(ctx context.Context, client *slurm.Client) (map[string]bool, error) {
	touched := map[string]bool{}
	if !slices.ContainsFunc(s.Steps, func(command membership.Step) bool { return len(command.Nodes) > 0 }) {
		return touched, nil
	}
	fresh, err := client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	current := make(map[string]*slurm.Node, len(fresh))
	for i := range fresh {
		current[fresh[i].Name] = &fresh[i]
	}
	for _, old := range s.Seen {
		now := current[old.Name]
		if now == nil || now.Reason != old.Reason || !now.ReasonTime.Equal(old.ReasonTime) || now.Drained() != old.Drained() {
			touched[old.Name] = true
		}
	}
	return touched, nil
}

func give(ctx context.Context, env *step.Env, command membership.Step) (err error) {
	var outcome slurm.Outcome
	switch command.Action {
	case membership.Register:
		outcome, err = env.Slurm.AskToRegister(ctx, command.Nodes)
	case membership.SetPartitionState:
		err = env.Slurm.SetPartitionState(ctx, command.Partition, command.State)
	case membership.RetryJob:
		err = env.Slurm.RetryJob(ctx, command.Job)
	case membership.RestateJob:
		err = env.Slurm.RestateNodeCount(ctx, command.Job)
	default:
		outcome, err = setNodes(ctx, env.Slurm, string(command.Action), command.Nodes, command.Reason)
	}
	command.Nodes = outcome.Done
	if len(command.Nodes) > 0 || err == nil && command.Target() != "" {
		env.ChangedSlurm()
		env.Unit.Log().Info(string(command.Action), "target", command.Target(), "detail", command.Detail(), "why", command.Why)
	}
	return err
}
