package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/interfaces/mountinfo"
	"github.com/muster-hpc/muster/lib/juju"
)

// storagePatience is how long a hook waits for shared storage that may hang.
const storagePatience = 10 * time.Second

func (o *Observer) failover(ctx context.Context, w *pass.World) pass.Failover {
	f := o.place(w.Peers.Directory)
	mount, err := o.unit.Relation(ctx, pass.MountEndpoint)
	f.HasMount = err == nil
	storage, badOption := settings.StateDirectory(w.Unit.Options.StateDirectory)
	switch {
	case badOption != nil:
		f.Wanted, f.WantedErr = f.Place.Directory, juju.Blocked("%v", badOption)
	case storage == settings.StateSaveLocation, storage == "" && errors.Is(err, juju.ErrRelationNotFound):
	case storage == "" && err != nil:
		f.Wanted, f.WantedErr = f.Place.Directory, juju.Waiting("%v", err)
	default:
		// A folder of its own keeps this cluster apart from any other that has used the same storage.
		f.Wanted = fmt.Sprintf("%s/%s-%.8s", cmp.Or(storage, pass.Mountpoint), o.unit.App(), o.unit.ModelUUID())
		if f.Wanted == f.Place.Directory {
			break
		}
		if storage == "" && !isMounted(ctx, mount) {
			f.WantedErr = juju.Waiting("waiting for %s to mount %s", mount.App, pass.Mountpoint)
		} else {
			f.WantedErr = o.checkStorage(path.Dir(f.Wanted))
		}
	}
	return f
}

// place reads the unit's own records, and the shared directory that it uses, or else the primary's.
func (o *Observer) place(primarys string) (f pass.Failover) {
	if f.Place, f.Err = state.PlaceFile.Load(o.host); f.Place.Self.Unit != o.unit.Name() {
		// It is that of an earlier unit on this machine.
		f.Place = pass.Place{Self: conffile.Host{Unit: o.unit.Name()}}
	}
	f.Restoring = state.Restore(o.host).Exists()
	if directory := cmp.Or(f.Place.Directory, primarys); directory != "" {
		f.Shared = state.Open(o.host, pass.Store{Directory: directory}).ReadShared(storagePatience)
	}
	if f.Joined() {
		guard, _ := state.GuardFile.Load(o.host)
		f.InControl, f.Problem = guard.Held != pass.Control{}, guard.Problem
	}
	return f
}

func isMounted(ctx context.Context, mount *juju.Relation) bool {
	clients, _ := juju.ReadUnits[mountinfo.State](ctx, mount)
	return slices.ContainsFunc(clients, func(client juju.UnitRecord[mountinfo.State]) bool { return client.Data.Mounted })
}

// checkStorage refuses a mount point that has nothing mounted. State that moved there would be hidden by the mount.
func (o *Observer) checkStorage(dir string) error {
	const stays = "; the state stays where it is"
	// This also makes an automounter mount it.
	isDir, err := machine.Within(o.host, storagePatience, func() (bool, error) { return afero.DirExists(o.host.FS, dir+"/.") })
	switch point, kind := machine.MountOf(o.host, dir); {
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
