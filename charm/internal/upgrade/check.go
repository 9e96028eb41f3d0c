package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// roomPerByte is the disk space needed for each downloaded byte: to unpack it for the trial, to install it,
	// and to save the old packages.
	roomPerByte = 12
	spareRoom   = 100 << 20
)

// status reports whether the daemon is up on the new release, or has failed.
func (u *upgrader) status(ctx context.Context) error {
	u.answer.Sessions = hold.Sessions(u.host)
	if !u.Ran || u.Stopped || !u.answer.Leads {
		return nil
	}
	state, err := u.daemon.State(ctx)
	if err != nil {
		return err
	}
	u.answer.Up = state.Running() && u.stateful.Serves(ctx)
	switch {
	case u.answer.Up:
	case !state.Running() || u.PID != "" && u.PID != state.PID:
		u.answer.Failure = cmp.Or(u.daemon.Complaint(ctx), "see journalctl -u "+u.set.Daemon)
	case u.PID == "":
		u.PID = state.PID
		return u.save()
	}
	return nil
}

// check lists the releases on offer, and says why the named one cannot be installed.
func (u *upgrader) check(ctx context.Context) error {
	offered, err := u.set.Offered(ctx, u.host)
	if err != nil {
		return err
	}
	for _, version := range offered {
		u.answer.Offered = append(u.answer.Offered, version.String())
	}
	// An upgrade that has begun was checked then, and a half-installed machine cannot be checked.
	if u.release.Major == 0 || u.has(u.release.Release()) || u.To != "" || u.answer.Installed == "" {
		return nil
	}
	if err := u.whyNot(ctx); err != nil {
		u.answer.Refusal = err.Error()
	}
	return ctx.Err()
}

// whyNot returns what stands against the upgrade: its packages, the disk space or the settings.
func (u *upgrader) whyNot(ctx context.Context) error {
	change, err := u.prepare(ctx)
	if err != nil {
		return err
	}
	download, err := change.Size(ctx)
	if err != nil {
		return err
	}
	needs := map[string]int64{"/usr": roomPerByte * download, packages.CacheDir: roomPerByte * download}
	if u.answer.Leads {
		data, err := u.stateful.Size(ctx)
		if err != nil {
			return err
		}
		// There may be two backups: the upgrade's, and the one that a restore makes first.
		needs[backup.Dir] = 2 * data
	}
	if err := checkRoom(u.host, needs); err != nil || !u.answer.Leads {
		return err
	}
	return change.Try(ctx, func(trial packages.Trial) error {
		if err := u.stateful.CheckSettings(ctx, trial); err != nil {
			return fmt.Errorf("the settings do not suit Slurm %s: %w", u.release.Release(), err)
		}
		return nil
	})
}

// prepare plans the change of packages. It refuses a downgrade, since no release reads what a later one has written.
func (u *upgrader) prepare(ctx context.Context) (packages.Upgrade, error) {
	if installed, err := slurm.ParseVersion(u.answer.Installed); err == nil && installed.CompareRelease(u.release) > 0 {
		return packages.Upgrade{}, fmt.Errorf("it has Slurm %s, which is later than %s", installed, u.release.Release())
	}
	if err := u.checkJobs(); err != nil {
		return packages.Upgrade{}, err
	}
	return packages.NewUpgrade(ctx, u.host, u.release)
}

// checkRoom adds up the needs of the folders that share a file system.
func checkRoom(h host.Host, needs map[string]int64) error {
	total := map[string]int64{}
	for dir, size := range needs {
		point, _ := machine.MountOf(h, dir)
		total[cmp.Or(point, "/")] += size
	}
	for _, point := range slices.Sorted(maps.Keys(total)) {
		folder, err := h.FS.Open(point)
		if err != nil {
			return err
		}
		free, known := machine.FreeBytes(folder)
		_ = folder.Close()
		if known && free < total[point]+spareRoom {
			return fmt.Errorf("%s has %d MiB free, and the upgrade needs %d", point, free>>20, (total[point]+spareRoom)>>20)
		}
	}
	return nil
}
