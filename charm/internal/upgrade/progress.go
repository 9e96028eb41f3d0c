package upgrade

import (
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// record is how far an upgrade has taken one daemon. It has had one version, so [fileOf] lists no migrations.
type record struct {
	report.UpgradeProgress
	// PID is the daemon's process when it first ran on the new release. A different PID shows that the daemon has exited.
	PID string `json:"pid,omitempty"`
}

func fileOf(set packages.Set) stored.File[record] {
	return stored.File[record]{Path: paths.RecordDir + "/upgrade-" + set.Daemon + ".json", Version: 1}
}

// Progress returns how far an upgrade has taken a daemon on this machine.
func Progress(h host.Host, set packages.Set) report.UpgradeProgress {
	known, _ := fileOf(set).Load(h)
	return known.UpgradeProgress
}

// Halfway reports whether a daemon is stopped, and its data and packages may be of different releases.
func Halfway(progress report.UpgradeProgress, installed string) bool {
	return progress.Stopped && (progress.Ran || !slurm.SameRelease(installed, progress.From))
}

// StoppedStatus is the status of a unit whose daemon an upgrade has stopped.
func StoppedStatus(progress report.UpgradeProgress) juju.Status {
	return juju.Maintenance("stopped for Slurm %s; `juju slurm upgrade` continues, or gives up with --abort", progress.To)
}
