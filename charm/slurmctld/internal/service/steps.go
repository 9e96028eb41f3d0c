package service

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju"
)

// SetUp brings the settings of slurmctld's service up to date.
type SetUp struct{}

func (SetUp) Describe() step.Description {
	return step.Routine("set up slurmctld's service", "systemd must restart slurmctld when it exits")
}

func (SetUp) Do(ctx context.Context, env *step.Env) error {
	if env.Daemon.Has(daemonSpec(env)) {
		return nil
	}
	_, err := Ensure(ctx, env, env.Daemon)
	return err
}

// OpenPort tells Juju of slurmctld's port.
type OpenPort struct{}

func (OpenPort) Describe() step.Description {
	return step.Routine(fmt.Sprint("open port ", conffile.Port), "slurmctld listens on it")
}

func (OpenPort) Do(_ context.Context, env *step.Env) error {
	env.Unit.SetPorts(juju.TCP(conffile.Port))
	return nil
}

// TakePlace saves the unit's place, and runs the guard if that place is on shared storage.
type TakePlace struct {
	Why   string
	Place state.Place
	// Joins is set if the unit has not used that storage before.
	Joins bool
}

func (s TakePlace) Describe() step.Description {
	switch {
	case s.Place.StoppedForGood:
		return step.Change("record that slurmctld stays stopped", s.Why)
	case s.Joins:
		return step.Change("join the shared storage at "+s.Place.Directory, s.Why)
	}
	return step.Routine("record that the state is in "+conffile.StateDir(s.Place.Directory), s.Why)
}

func (s TakePlace) Do(ctx context.Context, env *step.Env) error {
	if err := state.PlaceFile.Save(env.Host, s.Place); err != nil {
		return err
	}
	if s.Place.Directory == "" {
		return removeGuard(ctx, env.Host)
	}
	return ensureGuard(ctx, env)
}

// Stop takes the charm's services off the machine, and then saves Place.
type Stop struct {
	Why   string
	Place state.Place
	// Save is set if slurmctld is in control, and its state may be used again. A failed save does not keep it running.
	Save bool
}

func (s Stop) Describe() step.Description {
	return step.Change("stop slurmctld and remove its service", s.Why)
}

func (s Stop) Do(ctx context.Context, env *step.Env) error {
	if s.Save {
		env.Note(env.Store.StopSaved(ctx))
	}
	if err := Remove(ctx, env); err != nil {
		return err
	}
	// Slurm's commands would prefer this slurm.conf to the current copy that a compute or login unit here has.
	if machine.Exists(env.Host, paths.SlurmConf) {
		if err := env.Host.FS.Rename(paths.SlurmConf, paths.SlurmConf+".old"); err != nil {
			return err
		}
	}
	return state.PlaceFile.Save(env.Host, s.Place)
}
