package state

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/lib/slurm"
)

// ErrStoppedUnsaved means that slurmctld has stopped without a final save.
var ErrStoppedUnsaved = errors.New("slurmctld stopped without saving its jobs")

// PrepareStop fails unless the slurmctld in control can be stopped or restarted without losing a job. If slurmctld
// does not answer, free space is enough, since a stop is then the only way to make it save.
func (s Store) PrepareStop(ctx context.Context) error {
	if _, err := s.requireSpace(ctx); err != nil {
		return err
	}
	// Config is asked first because its error shows a failure to authenticate. The error of scontrol requeue, with
	// which a save is requested, does not.
	loaded, err := slurm.NewClient(s.host).Config(ctx)
	if err == nil {
		err = s.saveWithSpace(ctx)
	}
	if err == nil && loaded.Version.DiesOnSIGTERM() {
		err = s.makeSIGTERMSafe(ctx, loaded)
	}
	if errors.Is(err, slurm.ErrUnreachable) || errors.Is(err, slurm.ErrBadConfig) {
		return nil
	}
	return err
}

// StopSaved stops the slurmctld that is in control, and keeps it from starting at boot. If slurmctld cannot save, it
// is left running. After [ErrStoppedUnsaved] it has stopped, and its state may lack the last seconds.
func (s Store) StopSaved(ctx context.Context) error { return s.stopSaved(ctx, func() {}) }

// StopForSuccessor is [Store.StopSaved], and also returns the partitions as they were just before the stop. slurmctld
// does not save their states, and an operator may have changed one during the wait for the save.
func (s Store) StopForSuccessor(ctx context.Context) (partitions []slurm.Partition, err error) {
	err = s.stopSaved(ctx, func() { partitions, _ = slurm.NewClient(s.host).Partitions(ctx) })
	return partitions, err
}

func (s Store) stopSaved(ctx context.Context, beforeStop func()) error {
	daemon := Slurmctld(s.host)
	before, err := daemon.State(ctx)
	if err != nil {
		return err
	}
	if !before.Running() {
		return daemon.Stop(ctx)
	}
	if err := s.PrepareStop(ctx); err != nil {
		return err
	}
	saved, err := s.watchSave(ctx)
	if err != nil {
		return err
	}
	beforeStop()
	if err := daemon.Stop(ctx); err != nil {
		return err
	}
	if done, err := saved(); done || err != nil {
		return err
	}
	return fmt.Errorf("%w in %s; see journalctl -u slurmctld", ErrStoppedUnsaved, s.Dir())
}
