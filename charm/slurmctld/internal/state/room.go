package state

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

const (
	// saveMargin is for what slurmctld has taken in since its last save.
	saveMargin = 1 << 20
	// reserveTimeout limits the write of a reserve to shared storage.
	reserveTimeout = 2 * time.Minute
)

// IsReserve reports whether a file in the state's folder only holds space back, and so is no part of the state.
func IsReserve(name string) bool { return slices.Contains(pass.Reserves, pass.Reserve(name)) }

// ReservePath returns where a reserve lies.
func (s Store) ReservePath(reserve pass.Reserve) string { return s.Dir() + "/" + string(reserve) }

// ReadRoom measures the space in which slurmctld saves. It opens none of the state's files.
func (s Store) ReadRoom() (pass.Room, error) {
	return read(s, patience, func() (pass.Room, error) {
		room := pass.Room{Dir: s.Dir(), Needed: saveMargin, Reserved: map[pass.Reserve]int64{}}
		folder, err := s.host.FS.Open(s.Dir())
		if errors.Is(err, fs.ErrNotExist) {
			return room, nil
		} else if err != nil {
			return room, err
		}
		defer folder.Close()
		room.Free, room.Known = machine.FreeBytes(folder)
		room.Total = machine.TotalBytes(folder)
		entries, err := folder.Readdir(0)
		for _, entry := range entries {
			count(&room, entry)
		}
		return room, err
	})
}

// count adds one entry of the state's folder. Slurm writes each file anew before it drops the version before
// the last. Twice the size also covers a queue that has doubled.
func count(room *pass.Room, entry fs.FileInfo) {
	name := entry.Name()
	switch {
	case IsReserve(name):
		room.Reserved[pass.Reserve(name)] = entry.Size()
	case entry.IsDir(), strings.HasPrefix(name, "muster-"), strings.HasSuffix(name, ".old"), strings.HasSuffix(name, ".new"):
	default:
		room.Needed += 2 * entry.Size()
	}
	if name == "job_state" {
		room.SavedAt = entry.ModTime()
	}
}

// SetReserve gives a reserve a size, or with 0 deletes it.
func (s Store) SetReserve(reserve pass.Reserve, size int64) error {
	path := s.ReservePath(reserve)
	return s.do(reserveTimeout, func() error {
		if err := s.fence(); err != nil {
			return err
		}
		if _, err := s.host.RemoveFile(path); err != nil || size == 0 {
			return err
		}
		// O_EXCL follows no link that the folder's owner may have put there.
		file, err := s.host.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		// Zeros would take no space on a file system that compresses.
		_, err = io.CopyN(file, rand.Reader, size)
		if err := cmp.Or(err, file.Close()); err != nil {
			return errors.Join(fmt.Errorf("cannot write %s: %w", path, err), s.host.FS.Remove(path))
		}
		return nil
	})
}
