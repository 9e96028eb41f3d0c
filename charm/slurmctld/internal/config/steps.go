package config

import (
	"cmp"
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
)

// SaveSettings replaces the record of the options.
type SaveSettings struct {
	Settings     state.Settings
	AfterRefusal bool
}

func (s SaveSettings) Describe() step.Description {
	if s.AfterRefusal {
		return step.Change("record what slurmctld has refused", "it must not be tried again")
	}
	return step.Routine("record the options in force", "a bad option needs its last good value")
}

func (s SaveSettings) Do(_ context.Context, env *step.Env) error {
	return state.SettingsRecord.Save(env.Store, s.Settings)
}

// KeepFiles ends the trial of files that slurmctld runs. It also repairs the key file.
type KeepFiles struct {
	Files conffile.Files
	Key   host.File
}

func (KeepFiles) Describe() step.Description {
	return step.Routine("keep Slurm's files and key as they are", "slurmctld runs them")
}

func (s KeepFiles) Do(_ context.Context, env *step.Env) error {
	_, keyErr := env.Host.WriteFile(s.Key)
	trialErr := endTrial(env, s.Files)
	return cmp.Or(keyErr, trialErr)
}

// endTrial drops the fallback, here and for the standbys.
func endTrial(env *step.Env, files conffile.Files) error {
	localErr := state.SetFallback(env.Host, conffile.Files{})
	sharedErr := env.Store.Publish(state.Published{Files: files})
	return cmp.Or(localErr, sharedErr)
}
