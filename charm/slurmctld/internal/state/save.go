package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// saveTimeout is how long slurmctld has to save its jobs when asked. It puts a save off for up to 5 seconds.
	saveTimeout = 30 * time.Second
	savePoll    = 100 * time.Millisecond
	// clockTick is the step of the kernel's clock for the times of files.
	clockTick = 10 * time.Millisecond
	// recentSave is how long a save shows that slurmctld can save, on a disk with space to spare.
	recentSave = 30 * time.Second
)

// Slurmctld returns the daemon's service in systemd.
func Slurmctld(h host.Host) systemd.Service { return systemd.Service{Host: h, Name: "slurmctld"} }

// ErrStoppedUnsaved means that slurmctld has stopped, and did not save as it went.
var ErrStoppedUnsaved = errors.New("slurmctld stopped without saving its jobs")

// requireSpace fails if a save may not fit, even once the reserve has been released.
func (s Store) requireSpace(ctx context.Context) (DiskSpace, error) {
	var backlog int
	if ReadFiles(s.host, conffile.Dir).Line("AccountingStorageHost") != "" {
		backlog, _ = slurm.NewClient(s.host).AccountingBacklog(ctx)
	}
	space, err := s.ReadDiskSpace()
	space.AddBacklog(backlog)
	if err == nil && space.Full() && space.Reserved[RunReserve] > 0 {
		if err := s.SetReserve(RunReserve, 0); err != nil {
			return space, err
		}
		space, err = s.ReadDiskSpace()
		space.AddBacklog(backlog)
	}
	if err == nil && space.Full() {
		return space, space.Problem()
	}
	return space, err
}

// PrepareReconfigure fails unless the slurmctld in control has space to save, and has just saved.
func (s Store) PrepareReconfigure(ctx context.Context) error {
	space, err := s.requireSpace(ctx)
	if err != nil {
		return err
	}
	// Asking again would make each of a series of reconfigures wait for up to 5 seconds.
	if age := s.host.Clock.Now().Sub(space.SavedAt); !space.Low() && age >= 0 && age < recentSave {
		return nil
	}
	return s.saveWithSpace(ctx)
}

// saveWithSpace looks at the space again after the save, since the disk can fill while that is waited for.
func (s Store) saveWithSpace(ctx context.Context) error {
	if err := s.RequireSave(ctx); err != nil {
		return err
	}
	_, err := s.requireSpace(ctx)
	return err
}

// RequireSave has the slurmctld in control save its jobs, and fails if it does not. That also finds what free
// space does not show: a quota, a lack of inodes, a disk that has become read-only, or a folder with the wrong owner.
func (s Store) RequireSave(ctx context.Context) error {
	saved, err := s.watchSave(ctx)
	if err != nil {
		return err
	}
	if err := slurm.NewClient(s.host).RequestSave(ctx); err != nil {
		return err
	}
	done, err := host.Poll{Interval: savePoll, Timeout: saveTimeout}.Until(ctx, s.host.Clock, saved)
	if done || err != nil {
		return err
	}
	return juju.Blocked("slurmctld cannot save its jobs in %s; its log says why. Put that right, and do not reconfigure or restart it until then", s.Dir())
}

// watchSave returns a function that reports whether slurmctld has saved its jobs since. A file server has a
// clock of its own, so any change of job_state's time counts.
func (s Store) watchSave(ctx context.Context) (func() (bool, error), error) {
	before, err := s.ReadDiskSpace()
	if err != nil {
		return nil, err
	}
	saved := func() (bool, error) {
		after, err := s.ReadDiskSpace()
		return !after.SavedAt.Equal(before.SavedAt) && !after.SavedAt.IsZero(), err
	}
	// A file system that keeps whole seconds would give the next save the same time.
	if before.SavedAt.Nanosecond() == 0 && s.host.Clock.Now().Sub(before.SavedAt) < time.Second {
		return saved, s.host.Clock.Sleep(ctx, time.Second)
	}
	return saved, s.host.Clock.Sleep(ctx, clockTick)
}

// PrepareStop fails unless the slurmctld in control can be stopped or restarted without losing a job. A daemon
// that does not answer needs only the space, since a stop is the one way left to make it save.
func (s Store) PrepareStop(ctx context.Context) error {
	if _, err := s.requireSpace(ctx); err != nil {
		return err
	}
	// The query comes first, since scontrol requeue does not say plainly that it could not authenticate.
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

// StopSaved stops the slurmctld that is in control, and keeps it from starting at boot. If slurmctld cannot save,
// it runs on. After [ErrStoppedUnsaved] it has stopped, and its state may lack the last seconds.
func (s Store) StopSaved(ctx context.Context) error { return s.stopSaved(ctx, func() {}) }

// StopForSuccessor is [Store.StopSaved], and also returns the partitions as slurmctld last showed them. It does not
// save their states, which an operator may have set while it was waited for.
func (s Store) StopForSuccessor(ctx context.Context) (partitions []slurm.Partition, err error) {
	err = s.stopSaved(ctx, func() { partitions, _ = slurm.NewClient(s.host).Partitions(ctx) })
	return partitions, err
}

func (s Store) stopSaved(ctx context.Context, lastLook func()) error {
	daemon := Slurmctld(s.host)
	before, err := daemon.State(ctx)
	if err != nil {
		return err
	} else if !before.Running() {
		return daemon.Stop(ctx)
	}
	if err := s.PrepareStop(ctx); err != nil {
		return err
	}
	saved, err := s.watchSave(ctx)
	if err != nil {
		return err
	}
	lastLook()
	if err := daemon.Stop(ctx); err != nil {
		return err
	}
	if done, err := saved(); done || err != nil {
		return err
	}
	return fmt.Errorf("%w in %s; see journalctl -u slurmctld", ErrStoppedUnsaved, s.Dir())
}
