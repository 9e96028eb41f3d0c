package state

import (
	"context"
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
	// clockTick is the resolution of the kernel's clock for file times.
	clockTick = 10 * time.Millisecond
	// recentSave is the age up to which a save is taken as proof that slurmctld can save, unless the disk is low.
	recentSave = 30 * time.Second
)

// Slurmctld returns the daemon's service in systemd.
func Slurmctld(h host.Host) systemd.Service { return systemd.Service{Host: h, Name: "slurmctld"} }

// requireSpace fails if a save may not fit. It deletes [RunReserve] first, if that may help.
func (s Store) requireSpace(ctx context.Context) (DiskSpace, error) {
	var backlog int
	if ReadFiles(s.host, conffile.Dir).Line("AccountingStorageHost") != "" {
		backlog, _ = slurm.NewClient(s.host).AccountingBacklog(ctx)
	}
	space, err := s.ReadDiskSpace()
	if err != nil {
		return space, err
	}
	space.AddBacklog(backlog)
	if space.Full() && space.Reserved[RunReserve] > 0 {
		if err := s.SetReserve(RunReserve, 0); err != nil {
			return space, err
		}
		space, err = s.ReadDiskSpace()
		if err != nil {
			return space, err
		}
		space.AddBacklog(backlog)
	}
	if space.Full() {
		return space, space.Problem()
	}
	return space, nil
}

// PrepareReconfigure fails unless the slurmctld in control has space to save, and has just saved.
func (s Store) PrepareReconfigure(ctx context.Context) error {
	space, err := s.requireSpace(ctx)
	if err != nil {
		return err
	}
	// A recent save is enough. Asking for another would delay each of a series of reconfigures by up to 5 seconds.
	age := s.host.Clock.Now().Sub(space.SavedAt)
	savedRecently := age >= 0 && age < recentSave
	if savedRecently && !space.Low() {
		return nil
	}
	return s.saveWithSpace(ctx)
}

// saveWithSpace has slurmctld save, and then checks the free space again, since the disk can fill during the wait.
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

// watchSave returns a function that reports whether slurmctld has saved its jobs since this call. A file server has
// its own clock, so any change of job_state's time counts, even to an earlier time.
func (s Store) watchSave(ctx context.Context) (func() (bool, error), error) {
	before, err := s.ReadDiskSpace()
	if err != nil {
		return nil, err
	}
	saved := func() (bool, error) {
		after, err := s.ReadDiskSpace()
		return !after.SavedAt.Equal(before.SavedAt) && !after.SavedAt.IsZero(), err
	}
	// The sleep makes sure that the next save gets a different time. Some file systems keep only whole seconds.
	if before.SavedAt.Nanosecond() == 0 && s.host.Clock.Now().Sub(before.SavedAt) < time.Second {
		return saved, s.host.Clock.Sleep(ctx, time.Second)
	}
	return saved, s.host.Clock.Sleep(ctx, clockTick)
}
