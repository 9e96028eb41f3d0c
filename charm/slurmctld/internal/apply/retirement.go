package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

func (a *applier) doRetirement(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.SaveRetirement:
		return a.saveRetirement(step)
	case pass.StartDaemon:
		_, err := a.ensureDaemon(ctx, a.daemon)
		a.note(err)
		return nil
	case pass.StopIdle:
		return a.stopIdle(ctx, step)
	case pass.SetPartitionStates:
		return a.setPartitionStates(ctx, step)
	case pass.SignSessions:
		if step.Record.HeirWaits {
			a.note(hold.NoControllerUntilGone(a.unit))
		}
		machineHold(step.Record, step.PackageSource).Sign(ctx, a.unit)
		return nil
	case pass.HoldMachine:
		if err := machineHold(step.Record, step.PackageSource).Machine(ctx, a.unit); err != nil {
			return err
		}
		return errors.Join(a.removeSecrets(), hosts.Remove(a.host), state.ForgetJobIDs(a.host))
	}
	return a.doBackup(ctx, step)
}

func (a *applier) saveRetirement(step pass.SaveRetirement) error {
	if step.Begin {
		if _, err := a.host.RemoveFile(pass.DropQueuePath); err != nil {
			return err
		}
	}
	return state.WriteRetirement(a.host, step.Record)
}

// stopIdle looks again after the save, which takes seconds. A restart in that time opens the partitions,
// and can bring back jobs from an older state.
func (a *applier) stopIdle(ctx context.Context, step pass.StopIdle) error {
	a.note(a.store.PrepareStop(ctx))
	partitions, err := a.slurm.Partitions(ctx)
	if err != nil {
		return err
	}
	for _, partition := range partitions {
		if _, isOpen := pass.ClosedState(partition.State); isOpen {
			return nil
		}
	}
	jobs, err := a.slurm.Jobs(ctx)
	if err != nil || len(pass.AwaitedJobs(jobs, step.OnlyAlive)) > 0 {
		return err
	}
	return a.daemon.Stop(ctx)
}

func (a *applier) setPartitionStates(ctx context.Context, step pass.SetPartitionStates) (err error) {
	for _, name := range slices.Sorted(maps.Keys(step.States)) {
		err = errors.Join(err, a.slurm.SetPartitionState(ctx, name, step.States[name]))
	}
	return err
}

func machineHold(record pass.RetirementRecord, packageSource string) hold.Controller {
	return hold.Controller{Servers: record.Servers, PackageSource: packageSource, Last: record.Last, Primary: record.Primary}
}
