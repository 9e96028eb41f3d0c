package apply

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// doSaving takes the steps that keep slurmctld's saved state good for its next start.
func (a *applier) doSaving(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.SetReserve:
		if err := a.store.SetReserve(step.Reserve, step.Size); err != nil {
			a.unit.Log().Warn("cannot set the reserve of disk space", "cause", err)
		}
		return nil
	case pass.CheckSave:
		a.note(unlessSilent(a.store.RequireSave(ctx)))
		return nil
	}
	return a.doFailover(ctx, step)
}

// stopSaved is how a step stops the slurmctld that is in control: see [state.Store.StopSaved].
func (a *applier) stopSaved(ctx context.Context) error { return a.store.StopSaved(ctx) }
