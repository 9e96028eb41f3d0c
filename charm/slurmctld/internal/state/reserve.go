package state

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// Reserve names a filler file in the state's folder. Deleting the file frees space for slurmctld to save on a full
// disk.
type Reserve string

// A pass deletes RunReserve when the disk is about to fill. Whatever is filling the disk may use up that space too, so
// StopReserve is kept until systemd stops slurmctld, as at a reboot.
const (
	RunReserve  Reserve = "muster-reserve-run"
	StopReserve Reserve = "muster-reserve-stop"
)

// Reserves lists both reserves.
var Reserves = []Reserve{RunReserve, StopReserve}

// reserveTimeout limits the write of a reserve to shared storage.
const reserveTimeout = 2 * time.Minute

// IsReserve reports whether a file in the state's folder is a [Reserve], and so is no part of the state.
func IsReserve(name string) bool { return slices.Contains(Reserves, Reserve(name)) }

// ReservePath returns where a reserve lies.
func (s Store) ReservePath(reserve Reserve) string { return s.Dir() + "/" + string(reserve) }

// SetReserve writes a reserve of the given size in bytes. A size of 0 deletes the reserve.
func (s Store) SetReserve(reserve Reserve, size int64) error {
	path := s.ReservePath(reserve)
	return s.do(reserveTimeout, func() error {
		if err := s.fence(); err != nil {
			return err
		}
		if _, err := s.host.RemoveFile(path); err != nil {
			return err
		}
		if size == 0 {
			return nil
		}
		// The user slurm owns the folder, and could put a symbolic link here. O_EXCL refuses to follow one.
		file, err := s.host.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		// Zeros would take no space on a file system that compresses.
		_, writeErr := io.CopyN(file, rand.Reader, size)
		closeErr := file.Close()
		if err := cmp.Or(writeErr, closeErr); err != nil {
			removeErr := s.host.FS.Remove(path)
			return errors.Join(fmt.Errorf("cannot write %s: %w", path, err), removeErr)
		}
		return nil
	})
}
