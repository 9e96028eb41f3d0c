package nodes

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// SaveUnitState sets the unit's state.
type SaveUnitState struct{ State UnitState }

func (SaveUnitState) Describe() step.Description {
	return step.Routine("note which compute applications are related", "goal-state goes on listing a relation that has ended")
}

func (s SaveUnitState) Do(ctx context.Context, env *step.Env) error {
	return env.Unit.SetState(ctx, s.State)
}

// SaveLedger replaces the ledger, provided that its file still holds Was.
type SaveLedger struct {
	Why       string
	Was, Text []byte
}

func (s SaveLedger) Describe() step.Description { return step.Change("save the ledger", s.Why) }

func (s SaveLedger) Do(_ context.Context, env *step.Env) error {
	return env.Store.WriteLedger(s.Was, s.Text)
}

// saveAgain writes a ledger that a step has changed since it was last on disk.
func saveAgain(env *step.Env, ledger state.Ledger) error {
	text, err := ledger.Encode()
	if err != nil {
		return err
	}
	return env.Store.WriteLedger(ledger.OnDisk, text)
}

// Update sets nodes to drain, down, fail or resume.
type Update struct {
	Why           string
	State, Reason string
	Nodes         []string

	// Outcome is set by Do.
	Outcome slurm.Outcome
}

func (s *Update) Describe() step.Description {
	return step.Change(s.State+" "+cmp.Or(hostlist.Compress(s.Nodes), "no node"), s.Why)
}

func (s *Update) Do(ctx context.Context, env *step.Env) (err error) {
	s.Outcome, err = setNodes(ctx, env.Slurm, s.State, s.Nodes, s.Reason)
	return err
}

func setNodes(ctx context.Context, client *slurm.Client, to string, names []string, reason string) (slurm.Outcome, error) {
	switch to {
	case "drain":
		return client.Drain(ctx, names, reason)
	case "down":
		return client.Down(ctx, names, reason)
	case "fail":
		return client.Fail(ctx, names, reason)
	case "undrain":
		return client.Undrain(ctx, names)
	case "resume":
		return client.Resume(ctx, names)
	}
	return slurm.Outcome{}, fmt.Errorf("cannot set nodes to %q", to)
}
