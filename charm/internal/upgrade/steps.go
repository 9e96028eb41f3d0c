package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/slurm"
)

// statefulSets are the packages of each [StatefulDaemon].
var statefulSets = []packages.Set{packages.Slurmdbd, packages.Slurmctld}

// stop readies both releases' packages, stops the daemon, and backs its data up.
func (u *upgrader) stop(ctx context.Context) error {
	switch {
	case u.To != "" && u.To != u.release.Release():
		return fmt.Errorf("an upgrade to Slurm %s is unfinished", u.To)
	case u.Ran:
		return nil
	case u.To == "":
		if err := u.begin(ctx); err != nil {
			return err
		}
	}
	// Stopped is saved first, or a pass could start the daemon again after its backup.
	u.Stopped = true
	if err := u.save(); err != nil {
		return err
	}
	if u.answer.Leads && u.Backup == "" {
		var err error
		u.Backup, err = u.stateful.BackUp(ctx)
		if err != nil {
			// Nothing has changed yet, so passes may run the daemon again. One may be needed to clear the cause.
			u.Stopped = false
			saveErr := u.save()
			return errors.Join(err, saveErr)
		}
	}
	stopErr := u.daemon.Stop(ctx)
	saveErr := u.save()
	return errors.Join(stopErr, saveErr)
}

// begin downloads the new packages and saves the installed ones, while the daemon still runs.
func (u *upgrader) begin(ctx context.Context) error {
	change, err := u.prepare(ctx)
	if err != nil {
		return err
	}
	downloadErr := change.Download(ctx)
	saveErr := packages.Save(ctx, u.host, u.answer.Installed)
	if err := errors.Join(downloadErr, saveErr); err != nil {
		return err
	}
	u.From = u.answer.Installed
	u.To = u.release.Release()
	return nil
}

// install replaces every package of Slurm on the machine.
func (u *upgrader) install(ctx context.Context) error {
	if err := u.checkStopped(ctx); err != nil {
		return err
	}
	change, err := u.prepare(ctx)
	if err != nil {
		return err
	}
	old := u.answer.Installed
	if err := u.recordJobs(old); err != nil {
		return err
	}
	installErr := u.replacePackages(ctx, func() error { return change.Install(ctx) })
	// A job's first step here may have started meanwhile.
	recordErr := u.recordJobs(old)
	return errors.Join(installErr, recordErr)
}

// checkStopped refuses to replace the packages under a stateful daemon on this machine that has not had the step stop.
func (u *upgrader) checkStopped(ctx context.Context) error {
	if u.has(u.release.Release()) {
		return nil
	}
	for _, set := range statefulSets {
		// A unit that was added in the middle of the upgrade has had the new release from its start.
		if version, _ := set.Version(ctx, u.host); slurm.SameRelease(version, u.release.Release()) {
			continue
		}
		daemon := systemd.Service{Host: u.host, Name: set.Daemon}
		if daemon.Managed() && !Progress(u.host, set).Stopped {
			return fmt.Errorf("%s on this machine has not been stopped and backed up", set.Daemon)
		}
	}
	return nil
}

// replacePackages calls replace, and then restarts the stateless daemons, which cannot load another release's plugins.
func (u *upgrader) replacePackages(ctx context.Context, replace func() error) error {
	var running []systemd.Service
	for _, name := range []string{"slurmd", "sackd", "slurmrestd"} {
		daemon := systemd.Service{Host: u.host, Name: name, Background: true}
		if !daemon.Managed() {
			continue
		}
		// Marked as outdated, the daemon is restarted by its next pass if this action is killed.
		if err := daemon.Outdate(); err != nil {
			return err
		}
		running = append(running, daemon)
	}
	if err := replace(); err != nil {
		return err
	}
	var failures []error
	for _, daemon := range running {
		// The pass that follows the action restarts this unit's own daemon.
		if daemon.Name != u.set.Daemon {
			err := daemon.Restart(ctx)
			failures = append(failures, err)
		}
	}
	version, err := u.set.Version(ctx, u.host)
	u.answer.Installed = version
	return errors.Join(append(failures, err)...)
}

// start lets the next pass run the daemon on the new release, which then converts the data.
func (u *upgrader) start(context.Context) error {
	switch {
	case u.To == "":
		return errors.New("no upgrade has begun here")
	case !u.has(u.To):
		return fmt.Errorf("it does not have Slurm %s yet", u.To)
	case u.answer.Leads && u.Backup == "" && !u.Ran:
		return errors.New("its data has not been backed up")
	}
	u.Stopped = false
	u.Ran = true
	u.PID = ""
	return u.save()
}

// finish ends the upgrade on this unit, and deletes the saved packages.
func (u *upgrader) finish(context.Context) error {
	switch {
	case u.To == "":
		return nil
	case Halfway(u.UpgradeProgress, u.answer.Installed):
		return fmt.Errorf("it is halfway between two releases; step=restore and then step=revert take it back to Slurm %s", u.From)
	}
	// slurmdbd and slurmctld on one machine share one copy of the old packages.
	otherMayGoBack := slices.ContainsFunc(statefulSets, func(set packages.Set) bool {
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
