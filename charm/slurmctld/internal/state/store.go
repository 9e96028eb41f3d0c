// Package state reads and writes Slurm's state folder and Slurm's files, on the unit's own disk or on shared
// storage. On shared storage, a change to the state fails once another controller has taken control, and
// every read and write has a timeout, so that a file server that hangs does not hang a hook.
package state

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// storageTimeout limits a read or a write of a few small files on shared storage.
const storageTimeout = 10 * time.Second

// errLostControl stops a writer that has lost control since it read the state.
var errLostControl = juju.Waiting("another controller has taken control during the pass")

// Location says which copy of the state a [Store] opens.
type Location struct {
	// Directory is empty for the unit's own disk.
	Directory string
	// Control is who was in control when the directory was read. A write fails once that has changed.
	Control Control
}

// Store is the folder of Slurm's state. Muster's own records lie in it too, so that one backup holds both.
type Store struct {
	host host.Host
	Location
}

// Open returns the store at a location.
func Open(h host.Host, at Location) Store {
	return Store{host: machine.WithoutDelegations(h, at.Directory), Location: at}
}

// Dir returns the StateSaveLocation.
func (s Store) Dir() string { return conffile.StateDir(s.Directory) }

// Host returns the machine, for use inside [Read] and [Store.WriteLocked].
func (s Store) Host() host.Host { return s.host }

func (s Store) isShared() bool { return s.Directory != "" }

// Hangs is the error for a shared directory that does not answer.
func Hangs(directory string) error {
	return fmt.Errorf("the shared storage at %s %w", path.Dir(directory), machine.ErrHung)
}

// Read runs f, which reads a few small files of the store, and gives up if the storage hangs.
func Read[T any](s Store, f func() (T, error)) (T, error) { return read(s, storageTimeout, f) }

// read runs f. On shared storage it returns [Hangs] after the timeout, and f may then still be running.
func read[T any](s Store, timeout time.Duration, f func() (T, error)) (T, error) {
	if !s.isShared() {
		return f()
	}
	value, err := machine.Within(s.host, timeout, f)
	if errors.Is(err, machine.ErrHung) {
		err = Hangs(s.Directory)
	}
	return value, err
}

// do is [read] for a function without a result.
func (s Store) do(timeout time.Duration, f func() error) error {
	_, err := read(s, timeout, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// fence returns an error if the control record has changed since the store was opened. That stops a hook that was
// delayed while another controller took over.
func (s Store) fence() error {
	if !s.isShared() {
		return nil
	}
	control, err := s.readControl()
	if err == nil && control != s.Control {
		return errLostControl
	}
	return err
}

// write runs f if the fence passes. The fence also fails on a mount point that has nothing mounted, where f would
// otherwise create its folders.
func (s Store) write(f func() error) error {
	return s.do(storageTimeout, func() error {
		if err := s.fence(); err != nil {
			return err
		}
		return f()
	})
}

// WriteLocked runs f if this store's control record is still current, and holds the store's lock meanwhile. The lock
// is needed because an action on a standby can write at the same time as the primary.
func (s Store) WriteLocked(f func() error) error {
	return s.write(func() error {
		unlock, err := machine.Lock(s.host, s.Dir()+"/"+lockName, machine.Wait)
		if err != nil {
			return err
		}
		defer unlock()
		return f()
	})
}
