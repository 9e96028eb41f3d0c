package upgrade

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/packages"
)

// weigh finds out what a restore would lose. It fails if no restore can be made now.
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
	u.answer.Losses, err = u.stateful.Losses(ctx, u.Backup)
	if err != nil {
		u.answer.Losses = fmt.Sprintf("lose whatever is new since the backup, which cannot be told (%v)", err)
	}
	return ctx.Err()
}

// restore stops the daemon, and puts back the data that the old release left.
func (u *upgrader) restore(ctx context.Context) error {
	if u.To == "" {
		return nil
	}
	if err := u.weigh(ctx); err != nil {
		return err
	}
	if u.answer.Losses != "" && !u.force {
		return fmt.Errorf("going back would %s; to do so all the same, give --force", u.answer.Losses)
	}
	u.Stopped = true
	if err := u.save(); err != nil {
		return err
	}
	if u.Ran && u.answer.Leads {
		if err := u.stateful.Restore(ctx, u.Backup); err != nil {
			return err
		}
	}
	u.Ran = false
	if err := u.daemon.Stop(ctx); err != nil {
		return err
	}
	return u.save()
}

// revert installs the saved packages of the old release.
func (u *upgrader) revert(ctx context.Context) error {
	if u.To == "" {
		return nil
	}
	for _, set := range statefulSets {
		if Progress(u.host, set).Ran {
			return fmt.Errorf("the data of %s on this machine has not been restored", set.Daemon)
		}
	}
	return u.replacePackages(ctx, func() error { return packages.Revert(ctx, u.host, u.From) })
}
