package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster-hpc/muster/lib/host"
)

// LockMode says what [Lock] does while another process has the lock.
type LockMode int

// The modes. With GiveUp, the error is [syscall.EWOULDBLOCK].
const (
	Wait   LockMode = syscall.LOCK_EX
	GiveUp LockMode = syscall.LOCK_EX | syscall.LOCK_NB
)

// Lock takes the lock on a file, which it creates if it must. The lock ends with the process at the latest.
func Lock(h host.Host, path string, mode LockMode) (unlock func(), err error) {
	if err := h.FS.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	file, err := h.FS.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	// A simulated disk has no descriptors.
	if onDisk, ok := file.(*os.File); ok {
		if err := syscall.Flock(int(onDisk.Fd()), int(mode)); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", path, err), file.Close())
		}
	}
	return func() { _ = file.Close() }, nil
}
