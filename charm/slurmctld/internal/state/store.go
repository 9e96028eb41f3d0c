// Package state reads and writes what the controller keeps on its disk and on shared storage: the
// ledger, the record of its options, Slurm's own files, and what the controllers tell each other.
package state

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// patience is how long shared storage may take over a few small files.
const patience = 10 * time.Second

// errDeposed fences a writer that has lost control since it read the state.
var errDeposed = juju.Waiting("another controller has taken control during the pass")

// Store is the folder of Slurm's state. Muster's own records lie in it too, so that one backup holds both.
type Store struct {
	host host.Host
	pass.Store
}

// Open returns the store at a place.
func Open(h host.Host, at pass.Store) Store {
	return Store{host: machine.WithoutDelegations(h, at.Directory), Store: at}
}

// Dir returns the StateSaveLocation.
func (s Store) Dir() string { return conffile.StateDir(s.Directory) }

func (s Store) isShared() bool { return s.Directory != "" }

// Hangs is the error for a shared directory that does not answer.
func Hangs(directory string) error {
	return fmt.Errorf("the shared storage at %s %w", path.Dir(directory), machine.ErrHung)
}

// read keeps a file server that hangs from hanging the hook.
func read[T any](s Store, patience time.Duration, f func() (T, error)) (T, error) {
	if !s.isShared() {
		return f()
	}
	value, err := machine.Within(s.host, patience, f)
	if errors.Is(err, machine.ErrHung) {
		err = Hangs(s.Directory)
	}
	return value, err
}

func (s Store) do(patience time.Duration, f func() error) error {
	_, err := read(s, patience, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// fence fails once control has passed to another unit. A writer that was paused finds that here when it wakes.
func (s Store) fence() error {
	if !s.isShared() {
		return nil
	}
	control, err := s.readControl()
	if err == nil && control != s.Control {
		return errDeposed
	}
	return err
}

// write fences f before it begins too, or it would make its folders on a mount point that has nothing mounted.
func (s Store) write(f func() error) error {
	return s.do(patience, func() error {
		if err := s.fence(); err != nil {
			return err
		}
		return f()
	})
}
