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
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Keeper is the part of a charm whose daemon has data, which a new release converts for good.
type Keeper interface {
	// Leads reports whether this unit's daemon is the one that would convert it.
	Leads(ctx context.Context) (bool, error)
	// Size returns the bytes of the data.
	Size(ctx context.Context) (int64, error)
	// CheckSettings returns what the release on trial has against the settings in force.
	CheckSettings(ctx context.Context, trial packages.Trial) error
	// BackUp returns the path of a new backup. It stops the daemon first.
	BackUp(ctx context.Context) (string, error)
	// Serves reports whether the daemon answers.
	Serves(ctx context.Context) bool
	// Losses says what a restore would do, or "" if it would lose nothing.
	Losses(ctx context.Context, backup string) (string, error)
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

type record struct {
	report.UpgradeProgress
	// PID is that of the new release's first run. Another shows that the daemon has exited.
	PID string `json:"pid,omitempty"`
}

func fileOf(set packages.Set) stored.File[record] {
	return stored.File[record]{Path: stored.Dir + "/upgrade-" + set.Daemon + ".json", Version: 1}
}

// Progress returns how far an upgrade has taken a daemon on this machine.
func Progress(h host.Host, set packages.Set) report.UpgradeProgress {
	known, _ := fileOf(set).Load(h)
	return known.UpgradeProgress
}

// Halfway reports a stopped daemon whose data and packages may be of different releases.
func Halfway(progress report.UpgradeProgress, installed string) bool {
	return progress.Stopped && (progress.Ran || !sameRelease(installed, progress.From))
}

// StoppedStatus is the status of a unit whose daemon an upgrade has stopped.
func StoppedStatus(progress report.UpgradeProgress) juju.Status {
	return juju.Maintenance("stopped for Slurm %s; `juju slurm upgrade` continues, or gives up with --abort", progress.To)
}

// Action returns the action for the charm of a daemon. keeper is nil for one that has no data.
func Action(set packages.Set, keeper func(*juju.Unit) Keeper) juju.Action {
	return juju.NewAction("upgrade-slurm", func(ctx context.Context, unit *juju.Unit, asked params) (result, error) {
		h := unit.HostWithProxy()
		u := &upgrader{host: h, set: set, daemon: systemd.Service{Host: h, Name: set.Daemon}, force: asked.Force}
		if keeper != nil {
			u.keeper = keeper(unit)
		}
		if err := u.open(ctx, asked.Release); err != nil {
			return result{}, err
		}
		if err := u.take(ctx, report.UpgradeStep(strings.ToLower(strings.TrimSpace(asked.Step)))); err != nil {
			return result{}, err
		}
		u.answer.Version, u.answer.UpgradeProgress = report.Version, u.UpgradeProgress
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
	keeper Keeper
	// release is zero if none was named.
	release slurm.Version
	force   bool
	answer  report.Upgrade
}

func (u *upgrader) open(ctx context.Context, release string) (err error) {
	if release = strings.TrimSpace(release); release != "" {
		if u.release, err = slurm.ParseVersion(release); err != nil {
			return err
		}
	}
	if u.record, err = fileOf(u.set).Load(u.host); err != nil {
		return err
	}
	if u.answer.Installed, err = u.set.Version(ctx, u.host); err != nil || u.keeper == nil {
		return err
	}
	// A charm cannot tell while its packages are half installed. It has been stopped then, with a backup if it leads.
	if u.answer.Leads, err = u.keeper.Leads(ctx); err != nil && u.Stopped {
		u.answer.Leads, err = u.Backup != "", nil
	}
	return err
}

func (u *upgrader) save() error { return fileOf(u.set).Save(u.host, u.record) }

func (u *upgrader) take(ctx context.Context, step report.UpgradeStep) error {
	steps := map[report.UpgradeStep]func(context.Context) error{report.StepStatus: u.status, report.StepCheck: u.check, report.StepInstall: u.install}
	if u.keeper != nil {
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

// has reports whether a release is installed. It takes a version too.
func (u *upgrader) has(release string) bool { return sameRelease(u.answer.Installed, release) }

func sameRelease(one, other string) bool {
	first, firstErr := slurm.ParseVersion(one)
	second, secondErr := slurm.ParseVersion(other)
	return firstErr == nil && secondErr == nil && first.CompareRelease(second) == 0
}
