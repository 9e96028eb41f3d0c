package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

var keepers = []packages.Set{packages.Slurmdbd, packages.Slurmctld}

func (u *upgrader) stop(ctx context.Context) (err error) {
	release := u.release.Release()
	switch {
	case u.To != "" && u.To != release:
		return fmt.Errorf("an upgrade to Slurm %s is unfinished", u.To)
	case u.Ran:
		return nil
	case u.To == "":
		change, err := u.prepare(ctx)
		if err != nil {
			return err
		}
		if err := errors.Join(change.Download(ctx), packages.Save(ctx, u.host, u.answer.Installed)); err != nil {
			return err
		}
		u.From, u.To = u.answer.Installed, release
	}
	// The record comes first, or a pass could start the daemon again after its backup.
	u.Stopped = true
	if err := u.save(); err != nil {
		return err
	}
	if u.answer.Leads && u.Backup == "" {
		if u.Backup, err = u.keeper.BackUp(ctx); err != nil {
			// Nothing has changed yet, and it may take a pass to clear the cause.
			u.Stopped = false
			return errors.Join(err, u.save())
		}
	}
	return errors.Join(u.daemon.Stop(ctx), u.save())
}

func (u *upgrader) install(ctx context.Context) error {
	if !u.has(u.release.Release()) {
		for _, set := range keepers {
			// One that was added in the middle of the upgrade has had the new release from its start.
			if version, _ := set.Version(ctx, u.host); sameRelease(version, u.release.Release()) {
				continue
			}
			if (systemd.Service{Host: u.host, Name: set.Daemon}).Managed() && !Progress(u.host, set).Stopped {
				return fmt.Errorf("%s on this machine has not been stopped and backed up", set.Daemon)
			}
		}
	}
	change, err := u.prepare(ctx)
	if err != nil {
		return err
	}
	old := u.answer.Installed
	if err := u.recordJobs(old); err != nil {
		return err
	}
	err = u.replacePackages(ctx, func() error { return change.Install(ctx) })
	// A job's first step here may have started meanwhile.
	return errors.Join(err, u.recordJobs(old))
}

// replacePackages restarts the daemons that have no data, since they cannot load another release's plugins.
func (u *upgrader) replacePackages(ctx context.Context, replace func() error) (err error) {
	var running []systemd.Service
	for _, name := range []string{"slurmd", "sackd", "slurmrestd"} {
		if daemon := (systemd.Service{Host: u.host, Name: name, Background: true}); daemon.Managed() {
			// If this action is killed, the daemon's next pass restarts it.
			if running = append(running, daemon); err == nil {
				err = daemon.Outdate()
			}
		}
	}
	if err != nil {
		return err
	}
	if err := replace(); err != nil {
		return err
	}
	for _, daemon := range running {
		// The pass that follows the action restarts this unit's own.
		if daemon.Name != u.set.Daemon {
			err = errors.Join(err, daemon.Restart(ctx))
		}
	}
	version, versionErr := u.set.Version(ctx, u.host)
	u.answer.Installed = version
	return errors.Join(err, versionErr)
}

func (u *upgrader) start(context.Context) error {
	switch {
	case u.To == "":
		return errors.New("no upgrade has begun here")
	case !u.has(u.To):
		return fmt.Errorf("it does not have Slurm %s yet", u.To)
	case u.answer.Leads && u.Backup == "" && !u.Ran:
		return errors.New("its data has not been backed up")
	}
	u.Stopped, u.Ran, u.PID = false, true, ""
	return u.save()
}

// weigh also refuses a restore that cannot be made.
func (u *upgrader) weigh(ctx context.Context) (err error) {
	switch {
	case !u.Ran || !u.answer.Leads || u.Stopped:
		return nil
	case u.Backup == "":
		return errors.New("it has taken control since the upgrade, and the backup is on another unit")
	}
	if err := u.status(ctx); err != nil {
		return err
	}
	if u.set == packages.Slurmdbd && !u.answer.Up && u.answer.Failure == "" {
		return errors.New("slurmdbd is converting the database, and must not be stopped; try again once it has finished")
	}
	if u.answer.Losses, err = u.keeper.Losses(ctx, u.Backup); err != nil {
		u.answer.Losses = fmt.Sprintf("lose whatever is new since the backup, which cannot be told (%v)", err)
	}
	return ctx.Err()
}

func (u *upgrader) restore(ctx context.Context) error {
	if u.To == "" {
		return nil
	}
	if err := u.weigh(ctx); err != nil {
		return err
	} else if u.answer.Losses != "" && !u.force {
		return fmt.Errorf("going back would %s; to do so all the same, give --force", u.answer.Losses)
	}
	u.Stopped = true
	if err := u.save(); err != nil {
		return err
	}
	if u.Ran && u.answer.Leads {
		if err := u.keeper.Restore(ctx, u.Backup); err != nil {
			return err
		}
	}
	u.Ran = false
	if err := u.daemon.Stop(ctx); err != nil {
		return err
	}
	return u.save()
}

func (u *upgrader) revert(ctx context.Context) error {
	if u.To == "" {
		return nil
	}
	for _, set := range keepers {
		if Progress(u.host, set).Ran {
			return fmt.Errorf("the data of %s on this machine has not been restored", set.Daemon)
		}
	}
	return u.replacePackages(ctx, func() error { return packages.Revert(ctx, u.host, u.From) })
}

func (u *upgrader) finish(context.Context) error {
	switch {
	case u.To == "":
		return nil
	case Halfway(u.UpgradeProgress, u.answer.Installed):
		return fmt.Errorf("it is halfway between two releases; step=restore and then step=revert take it back to Slurm %s", u.From)
	}
	// slurmdbd and slurmctld on one machine have one copy of the old packages.
	otherMayGoBack := slices.ContainsFunc(keepers, func(set packages.Set) bool {
		daemon := systemd.Service{Host: u.host, Name: set.Daemon}
		return set != u.set && daemon.Managed() && Progress(u.host, set).From == u.From
	})
	if !otherMayGoBack {
		if err := packages.Discard(u.host, u.From); err != nil {
			return err
		}
	}
	u.record = record{}
	return u.save()
}
