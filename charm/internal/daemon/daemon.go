// Package daemon holds the steps that the slurmd, sackd, slurmrestd and slurmdbd charms share. Each of them
// runs a daemon of Slurm's, with keys that it gets from the controller.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// Endpoint is the name under which each of these charms meets its controller.
const Endpoint = "slurmctld"

// Install installs a charm's packages and reports Slurm's version to Juju.
// As with [packages.Set.Ensure], the version is set whenever Slurm can run, even beside an error. Without
// a version there is always an error.
func Install(ctx context.Context, unit *juju.Unit, set packages.Set, source string) (version string, err error) {
	h := unit.Host()
	if !set.Installed(h) {
		if err := unit.SetStatus(ctx, juju.Maintenance("installing %s", set.Daemon)); err != nil {
			return "", err
		}
	}
	if err := (systemd.Service{Host: h, Name: set.Daemon}).Restrain(); err != nil {
		return "", err
	}
	version, err = set.Ensure(ctx, unit.HostWithProxy(), source)
	if errors.Is(err, apt.ErrBusy) {
		err = juju.Waiting("%v", err)
	}
	if version == "" {
		return "", cmp.Or(err, errors.New("cannot read the version of Slurm's packages"))
	}
	launchersErr := packages.InstallLaunchers(h)
	versionErr := unit.SetWorkloadVersion(ctx, version)
	return version, errors.Join(err, launchersErr, versionErr)
}

// ReadSecret reads a secret that a related application has shared. what names it for the operator.
func ReadSecret(ctx context.Context, unit *juju.Unit, what, id string, into any) error {
	if id == "" {
		return juju.Waiting("waiting for %s", what)
	}
	if err := unit.ReadSecret(ctx, id, into); err != nil {
		return juju.Waiting("waiting for %s: %v", what, err)
	}
	return nil
}

// AuthFile returns the file that holds the cluster's keys, and the state that acknowledges them.
func AuthFile(ctx context.Context, unit *juju.Unit, secretID, slurmVersion string) (file host.File, state string, err error) {
	var auth slurmctld.AuthKeys
	if err := ReadSecret(ctx, unit, "the controller's key", secretID, &auth); err != nil {
		return host.File{}, "", err
	}
	owner, err := machine.SlurmUser(ctx, unit.Host())
	if err != nil {
		return host.File{}, "", err
	}
	file, err = keys.AuthFile(auth, slurmVersion, owner)
	return file, auth.State(), err
}

// Retire stops a daemon for good, and deletes the keys unless another daemon here may need them.
func Retire(ctx context.Context, daemon systemd.Service) error {
	if err := daemon.Remove(ctx); err != nil {
		return err
	}
	return RemoveKeys(daemon.Host)
}

// TearingDown reports whether the unit is being removed. goal-state fails whenever a unit vanishes
// during the call, as many do in a removal, so a failed call is retried.
func TearingDown(ctx context.Context, unit *juju.Unit) bool {
	var dying bool
	var failure error
	retries := host.Poll{Interval: time.Second, Attempts: 10}
	_, _ = retries.Until(ctx, unit.Host().Clock, func() (bool, error) {
		if failure != nil {
			_, _ = unit.RefreshGoalState(ctx)
		}
		dying, failure = unit.TearingDown(ctx)
		return failure == nil, nil
	})
	return dying
}

// KillLeftovers is a setting for a daemon that hands over to a new process at each reconfigure. systemd
// stops only the main process, to spare jobs, so a stop during a handover would leave the new one
// holding the port. Containers on the machine are left alone.
// It also kills the program where its first argument is one of otherFlags.
func KillLeftovers(program string, otherFlags ...string) string {
	flags := "--systemd"
	if len(otherFlags) > 0 {
		flags = "(--systemd|" + strings.Join(otherFlags, "|") + ")"
	}
	return "ExecStopPost=-+/usr/bin/pkill -KILL --ns 1 --nslist pid --euid root,slurm --full '^" + paths.DaemonDir + "/" + program + " " + flags + "'"
}
