// Package upgrade is the upgrade-slurm action, with which `juju slurm upgrade` takes one unit to another
// release of Slurm. The plugin chooses the order. Each step refuses what would harm its own unit.
package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// StatefulDaemon is a charm's part in the upgrade of slurmctld or slurmdbd, whose data a new release converts irreversibly.
type StatefulDaemon interface {
	// Leads reports whether this unit's daemon is the one that would convert the data.
	Leads(ctx context.Context) (bool, error)
	// Size returns the bytes of the data.
	Size(ctx context.Context) (int64, error)
	// CheckSettings returns why the release on trial refuses the settings in force, or nil.
	CheckSettings(ctx context.Context, trial packages.Trial) error
	// BackUp stops the daemon, and returns the path of a new backup.
	BackUp(ctx context.Context) (string, error)
	// Serves reports whether the daemon answers.
	Serves(ctx context.Context) bool
	// Losses completes "going back would" for a backup, or returns "" if a restore would lose nothing.
	Losses(ctx context.Context, backup string) (string, error)
	// Restore replaces the data with a backup.
	Restore(ctx context.Context, backup string) error
}

type params struct {
	Step    string `juju:"step"`
	Release string `juju:"release"`
	Force   bool   `juju:"force"`
}

type result struct {
	JSON string `juju:"json"`
}

// Action returns the action for the charm of a daemon. newStateful is nil for a daemon that has no data.
func Action(set packages.Set, newStateful func(*juju.Unit) StatefulDaemon) juju.Action {
	return juju.NewAction("upgrade-slurm", func(ctx context.Context, unit *juju.Unit, asked params) (result, error) {
		h := unit.HostWithProxy()
		u := &upgrader{host: h, set: set, daemon: systemd.Service{Host: h, Name: set.Daemon}, force: asked.Force}
		if newStateful != nil {
			u.stateful = newStateful(unit)
		}
		if err := u.observe(ctx, typed.Trim(asked.Release)); err != nil {
			return result{}, err
		}
		step := report.UpgradeStep(strings.ToLower(typed.Trim(asked.Step)))
		if err := u.take(ctx, step); err != nil {
			return result{}, err
		}
		u.answer.Version = report.UpgradeVersion
		u.answer.UpgradeProgress = u.UpgradeProgress
		encoded, err := json.Marshal(u.answer)
		return result{JSON: string(encoded)}, err
	})
}

// upgrader takes one step on one unit.
type upgrader struct {
	record
	host   host.Host
	set    packages.Set
	daemon systemd.Service
	// stateful is nil for a daemon that has no data.
	stateful StatefulDaemon
	// release is zero if none was named.
	release slurm.Version
	force   bool
	answer  report.Upgrade
}

// observe reads what every step needs. release may be empty.
func (u *upgrader) observe(ctx context.Context, release string) (err error) {
	if release != "" {
		u.release, err = slurm.ParseVersion(release)
		if err != nil {
			return err
		}
	}
	u.record, err = fileOf(u.set).Load(u.host)
	if err != nil {
		return err
	}
	u.answer.Installed, err = u.set.Version(ctx, u.host)
	if err != nil || u.stateful == nil {
		return err
	}
	u.answer.Leads, err = u.stateful.Leads(ctx)
	if err != nil && u.Stopped {
		// Leads can fail while the packages are half installed. By then the unit that leads has made its backup.
		u.answer.Leads = u.Backup != ""
		return nil
	}
	return err
}

func (u *upgrader) save() error { return fileOf(u.set).Save(u.host, u.record) }

func (u *upgrader) take(ctx context.Context, step report.UpgradeStep) error {
	steps := map[report.UpgradeStep]func(context.Context) error{report.StepStatus: u.status, report.StepCheck: u.check, report.StepInstall: u.install}
	if u.stateful != nil {
		maps.Copy(steps, map[report.UpgradeStep]func(context.Context) error{
			report.StepStop: u.stop, report.StepStart: u.start, report.StepWeigh: u.weigh, report.StepRestore: u.restore,
			report.StepRevert: u.revert, report.StepFinish: u.finish,
		})
	}
	switch {
	case steps[step] == nil:
		return fmt.Errorf("step: %.40q is not one of %q", step, slices.Sorted(maps.Keys(steps)))
	case u.release.Major == 0 && (step == report.StepInstall || step == report.StepStop):
		return fmt.Errorf("release: the step %s needs one, such as 26.05", step)
	}
	return steps[step](ctx)
}

// has reports whether a release is installed. A full version stands for its release.
func (u *upgrader) has(release string) bool { return slurm.SameRelease(u.answer.Installed, release) }
