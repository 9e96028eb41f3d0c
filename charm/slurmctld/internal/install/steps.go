package install

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Install installs the packages that are missing.
type Install struct {
	Source  string
	HasWork bool
}

func (s Install) Describe() step.Description {
	if s.HasWork {
		return step.Change("install Slurm's packages", "some are missing, or package-source has changed")
	}
	return step.Routine("check Slurm's packages", "slurmctld needs them")
}

func (s Install) Do(ctx context.Context, env *step.Env) error {
	version, err := daemon.Install(ctx, env.Unit, packages.Slurmctld, s.Source)
	if version == "" {
		return err
	}
	// The installed Slurm can still run the cluster.
	env.Note(err)
	return nil
}
