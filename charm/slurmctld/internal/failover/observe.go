package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/mountinfo"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	mountEndpoint = "mount"
	// mountpoint is what the mount relation is asked for.
	mountpoint = "/srv/slurmctld-statefs"
	// storageTimeout limits a hook's wait for shared storage that may hang.
	storageTimeout = 10 * time.Second
)

// ObserveTarget reads where the option state-directory and the mount relation want the state, and whether it can go there.
func ObserveTarget(ctx context.Context, unit *juju.Unit, stateDirectory string, place state.Place) Target {
	mount, mountErr := unit.Relation(ctx, mountEndpoint)
	target := Target{HasMount: mountErr == nil}
	storage, optionErr := scalar.StateDirectory(stateDirectory)
	switch {
	case optionErr != nil:
		target.Directory = place.Directory
		target.Err = juju.Blocked("%v", optionErr)
		return target
	case storage == paths.StateSaveLocation, storage == "" && errors.Is(mountErr, juju.ErrRelationNotFound):
		return target
	case storage == "" && mountErr != nil:
		target.Directory = place.Directory
		target.Err = juju.Waiting("%v", mountErr)
		return target
	}
	// A folder of its own keeps this cluster apart from any other that has used the same storage.
	target.Directory = fmt.Sprintf("%s/%s-%.8s", cmp.Or(storage, mountpoint), unit.App(), unit.ModelUUID())
	switch {
	case target.Directory == place.Directory:
	case storage == "" && !isMounted(ctx, mount):
		target.Err = juju.Waiting("waiting for %s to mount %s", mount.App, mountpoint)
	default:
		target.Err = checkStorage(unit.Host(), path.Dir(target.Directory))
	}
	return target
}

func isMounted(ctx context.Context, mount *juju.Relation) bool {
	clients, _ := juju.ReadUnits[mountinfo.State](ctx, mount)
	return slices.ContainsFunc(clients, func(client juju.UnitRecord[mountinfo.State]) bool { return client.Data.Mounted })
}

// checkStorage refuses a mount point that has nothing mounted. The mount would hide state that moved there.
func checkStorage(h host.Host, dir string) error {
	const stays = "; the state stays where it is"
	// The look inside also makes an automounter mount the folder.
	isDir, err := machine.Within(h, storageTimeout, func() (bool, error) { return afero.DirExists(h.FS, dir+"/.") })
	point, kind := machine.MountOf(h, dir)
	switch {
	case err != nil:
		return juju.Blocked("cannot use the shared storage at %s: %v"+stays, dir, err)
	case point == "/" || point == "" || kind == "autofs":
		return juju.Blocked("the shared storage at %s is not mounted"+stays, dir)
	case kind == "tmpfs" || kind == "ramfs":
		return juju.Blocked("%s is in memory, where a reboot would lose the queue"+stays, dir)
	case !isDir:
		return juju.Blocked("state-directory: there is no directory %s"+stays, dir)
	}
	return nil
}

// ObserveSelf reads the machine's name and addresses.
func ObserveSelf(ctx context.Context, unit *juju.Unit, slurmVersion string, inForce conffile.Parsed) (conffile.Host, error) {
	self := conffile.Host{Unit: unit.Name(), SlurmVersion: slurmVersion}
	hostname, err := machine.Hostname(unit.Host())
	if err != nil {
		return self, err
	}
	self.Hostname = hostname
	// A new address restarts every daemon, so the address in force stays for as long as the machine has it.
	address, err := addressOf(ctx, unit, model.ComputeEndpoint, inForce.WorkingAddress(hostname))
	if err != nil {
		return self, err
	}
	self.Address = address.String()
	if logins, _ := unit.Relations(ctx, model.LoginEndpoint); len(logins) > 0 {
		// If the machine has no address in the login nodes' network space, they use the compute address.
		login, _ := addressOf(ctx, unit, model.LoginEndpoint, address)
		self.LoginAddress = cmp.Or(login, address).String()
	}
	return self, nil
}

func addressOf(ctx context.Context, unit *juju.Unit, endpoint string, preferred netip.Addr) (netip.Addr, error) {
	network, err := unit.Network(ctx, endpoint)
	return daemon.ChooseAddress(network, err, preferred)
}

// ObserveRestoredState returns a digest of the jobs that a standby has restored on its own disk, or "".
func ObserveRestoredState(h host.Host, f Facts, saved state.Saved) string {
	if !saved.HasJobs || f.Storage.IsShared() || f.IsPrimary() || !state.HasRestoredState(h, f.Unit.Name) {
		return ""
	}
	return state.LocalJobsDigest(h)
}
