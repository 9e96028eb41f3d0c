package backups

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
)

// CloseQueue makes the partitions INACTIVE. It saves its record first.
type CloseQueue struct{ Queue ClosedQueue }

func (CloseQueue) Describe() step.Description {
	return step.Change("close every partition", "no job may come or start once the jobs have been listed")
}

func (s CloseQueue) Do(ctx context.Context, env *step.Env) error {
	// Whatever happens next, a pass follows, which opens the partitions if slurmctld still runs.
	env.Unit.ReconcileAgain()
	if info, err := env.Host.FS.Stat(s.Queue.LogFile); err == nil {
		s.Queue.LogSize = info.Size()
	}
	if err := closedQueueFile.Save(env.Host, s.Queue); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Queue.Partitions)) {
		if err := env.Slurm.SetPartitionState(ctx, name, slurm.PartitionInactive); err != nil {
			return live.AsNoAnswer(err)
		}
	}
	return nil
}

// ReopenQueue gives partitions these states, and then deletes the record of [CloseQueue].
type ReopenQueue struct {
	Why        string
	Partitions map[string]slurm.PartitionState
}

func (s ReopenQueue) Describe() step.Description {
	return step.Change("open the partitions again", s.Why)
}

func (s ReopenQueue) Do(ctx context.Context, env *step.Env) error {
	for _, name := range slices.Sorted(maps.Keys(s.Partitions)) {
		if err := env.Slurm.SetPartitionState(ctx, name, s.Partitions[name]); err != nil {
			return live.AsNoAnswer(err)
		}
	}
	_, err := env.Host.RemoveFile(closedQueueFile.Path)
	return err
}

// Archive stops slurmctld, which then saves all that it has, and makes a backup. Running jobs do not need
// slurmctld meanwhile. The next pass starts it again, unless the manifest is that of a last backup.
type Archive struct {
	Why      string
	Manifest backup.Manifest
	// BeforeRestore keeps a standby from taking over the state that is about to be replaced.
	BeforeRestore bool
	// Force also stops a slurmctld that cannot save, for which a restore may be the remedy.
	Force bool

	// Made is set by Do.
	Made backup.Archive
}

func (s *Archive) Describe() step.Description {
	return step.Change("stop slurmctld and back its state up", s.Why)
}

func (s *Archive) Do(ctx context.Context, env *step.Env) (err error) {
	// Whatever happens here, a pass follows, which starts a slurmctld that is down.
	env.Unit.ReconcileAgain()
	if s.BeforeRestore {
		if err := s.stopForRestore(ctx, env); err != nil {
			return err
		}
	}
	s.Made, err = env.Store.StopAndArchive(ctx, s.Manifest)
	return err
}

func (s *Archive) stopForRestore(ctx context.Context, env *step.Env) error {
	err := env.Store.StopSaved(ctx)
	if err != nil && s.Force {
		env.Warn("the backup that undoes the restore may lack the latest jobs", err)
		err = env.Daemon.Stop(ctx)
	}
	if err != nil {
		return err
	}
	return env.Store.PreventTakeover()
}

// ForgetLastBackup deletes the unit's record of its last backup.
type ForgetLastBackup struct{}

func (ForgetLastBackup) Describe() step.Description {
	return step.Change("forget that the last backup was the last", "slurmctld has been started since")
}

func (ForgetLastBackup) Do(_ context.Context, env *step.Env) error {
	_, err := env.Host.RemoveFile(state.LastBackupFile.Path)
	return err
}
