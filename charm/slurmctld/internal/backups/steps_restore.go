package backups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Begin commits the unit to restoring a backup.
type Begin struct {
	Path     string
	Manifest backup.Manifest
	FollowUp FollowUp
	Queue    ClosedQueue
}

func (s Begin) Describe() step.Description {
	return step.Change("commit to restoring "+s.Path, step.Requested)
}

func (s Begin) Do(_ context.Context, env *step.Env) error {
	// Whatever happens next, a pass follows, which finishes the restore.
	env.Unit.ReconcileAgain()
	// A job may have ended between the list of jobs and the stop of slurmctld.
	s.FollowUp.doubt(loggedEnds(env.Host, s.Queue))
	if err := pendingFile.Save(env.Host, s.FollowUp); err != nil {
		return err
	}
	return state.PendingRestore(env.Host).Begin(backup.Locate(s.Path), s.Manifest)
}

// Unpack stops slurmctld, and replaces the state in Place with that of the backup.
type Unpack struct {
	Why   string
	Place state.Place
}

func (s Unpack) Describe() step.Description {
	return step.Change("replace the state in "+conffile.StateDir(s.Place.Directory)+" with the backup's", s.Why)
}

func (s Unpack) Do(ctx context.Context, env *step.Env) error {
	owner, err := machine.SlurmUser(ctx, env.Host)
	if err != nil {
		return err
	}
	if s.Place.Directory != env.Store.Directory {
		if err := s.leaveStorage(ctx, env); err != nil {
			return err
		}
	}
	if err := env.Daemon.Stop(ctx); err != nil {
		return err
	}
	if err := env.Store.PreventTakeover(); err != nil {
		return err
	}
	if err := replaceState(ctx, env, owner); err != nil {
		return fmt.Errorf("cannot finish the restore: %w", err)
	}
	return nil
}

// leaveStorage gives up shared storage that has failed. The later steps use the unit's own disk.
func (s Unpack) leaveStorage(ctx context.Context, env *step.Env) error {
	if err := service.Remove(ctx, env); err != nil {
		return err
	}
	if err := state.PlaceFile.Save(env.Host, s.Place); err != nil {
		return err
	}
	env.Store = state.Open(env.Host, state.Location{})
	return nil
}

func replaceState(ctx context.Context, env *step.Env, owner host.Owner) error {
	followUp, err := readFollowUp(env.Host, env.Store)
	if err != nil {
		return err
	}
	if err := env.Store.MarkUnpacking(true); err != nil {
		return err
	}
	if err := env.Store.Unpack(ctx, state.PendingRestore(env.Host).Path(), owner, followUp.KeepBacklog); err != nil {
		return err
	}
	if err := followUpRecord.Save(env.Store, followUp); err != nil {
		return err
	}
	return env.Store.MarkUnpacking(false)
}

// End notes that the state in Place has been replaced.
type End struct{ Place state.Place }

func (End) Describe() step.Description {
	return step.Change("let slurmctld start on the restored state", "the backup is unpacked")
}

func (s End) Do(_ context.Context, env *step.Env) error {
	if err := state.PlaceFile.Save(env.Host, s.Place); err != nil {
		return err
	}
	return forgetRestore(env.Host)
}

// Abandon gives up a restore that has not touched the state.
type Abandon struct{}

func (Abandon) Describe() step.Description {
	return step.Change("give the restore up", "another controller has carried the cluster on since it began")
}

func (s Abandon) Do(_ context.Context, env *step.Env) error {
	env.Unit.Log().Warn("the restore is given up", "why", s.Describe().Why)
	return forgetRestore(env.Host)
}

// forgetRestore deletes the pending restore, and the records of the state before it.
func forgetRestore(h host.Host) error {
	if err := machine.RemoveFiles(h, state.LastBackupFile.Path, closedQueueFile.Path); err != nil {
		return err
	}
	if err := state.PendingRestore(h).End(); err != nil {
		return err
	}
	_, err := h.RemoveFile(pendingFile.Path)
	return err
}

// Settle puts the restored jobs and nodes right while the partitions are closed, and then saves FollowUp.
type Settle struct {
	Requeue, Cancel, UserHolds, AdminHolds []string
	// Drains gives the nodes for each reason.
	Drains   map[string][]string
	FollowUp FollowUp
}

func (Settle) Describe() step.Description {
	return step.Change("hold the restored jobs that may have run, and drain nodes", "the cluster has gone on since the backup")
}

func (s Settle) Do(ctx context.Context, env *step.Env) error {
	err := s.settle(ctx, env)
	return live.AsNoAnswer(err)
}

func (s Settle) settle(ctx context.Context, env *step.Env) error {
	const staysClosed = "the partitions stay closed after the restore: %w"
	requeueErr := env.Slurm.RequeueJobs(ctx, s.Requeue)
	cancelErr := env.Slurm.CancelJobs(ctx, s.Cancel)
	endErr := errors.Join(requeueErr, cancelErr)
	if errors.Is(endErr, slurm.ErrUnreachable) {
		return endErr
	}
	// Slurm then ends the run itself, once the node reports that it has no such job.
	env.Warn("Slurm refused to end a run that the backup has", endErr)

	adminErr := env.Slurm.HoldJobs(ctx, s.AdminHolds)
	userErr := env.Slurm.HoldJobsForOwners(ctx, s.UserHolds)
	if err := errors.Join(adminErr, userErr); err != nil {
		return fmt.Errorf(staysClosed, err)
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Drains)) {
		if _, err := env.Slurm.Drain(ctx, s.Drains[reason], reason); err != nil {
			return fmt.Errorf(staysClosed, err)
		}
	}
	// A crash would take back the holds that Slurm has not saved, and nothing would set them again.
	if err := env.Store.RequireSave(ctx); err != nil {
		return err
	}
	return followUpRecord.Save(env.Store, s.FollowUp)
}
