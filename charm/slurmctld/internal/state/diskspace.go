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
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	// saveMargin is for what slurmctld has taken in since its last save.
	saveMargin = 1 << 20
	// reserveTimeout limits the write of a reserve to shared storage.
	reserveTimeout = 2 * time.Minute
)

// IsReserve reports whether a file in the state's folder only holds space back, and so is no part of the state.
func IsReserve(name string) bool { return slices.Contains(Reserves, Reserve(name)) }

// ReservePath returns where a reserve lies.
func (s Store) ReservePath(reserve Reserve) string { return s.Dir() + "/" + string(reserve) }

// ReadDiskSpace measures the space in which slurmctld saves. It opens none of the state's files.
func (s Store) ReadDiskSpace() (DiskSpace, error) {
	return read(s, storageTimeout, func() (DiskSpace, error) {
		space := DiskSpace{Dir: s.Dir(), Needed: saveMargin, Reserved: map[Reserve]int64{}}
		folder, err := s.host.FS.Open(s.Dir())
		if errors.Is(err, fs.ErrNotExist) {
			return space, nil
		} else if err != nil {
			return space, err
		}
		defer folder.Close()
		space.Free, space.Known = machine.FreeBytes(folder)
		space.Total = machine.TotalBytes(folder)
		entries, err := folder.Readdir(0)
		for _, entry := range entries {
			count(&space, entry)
		}
		return space, err
	})
}

// count adds one entry of the state's folder. Slurm writes each file anew before it drops the version before
// the last. Twice the size also covers a queue that has doubled.
func count(space *DiskSpace, entry fs.FileInfo) {
	name := entry.Name()
	switch {
	case IsReserve(name):
		space.Reserved[Reserve(name)] = entry.Size()
	case entry.IsDir(), strings.HasPrefix(name, "muster-"), strings.HasSuffix(name, ".old"), strings.HasSuffix(name, ".new"):
	default:
		space.Needed += 2 * entry.Size()
	}
	if name == "job_state" {
		space.SavedAt = entry.ModTime()
	}
}

// SetReserve gives a reserve a size, or with 0 deletes it.
func (s Store) SetReserve(reserve Reserve, size int64) error {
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

// DiskSpace is the space in which slurmctld saves its state. slurmctld only logs a save that fails. Its next
// start or reconfigure then goes on from the last good save, without the jobs that came since.
type DiskSpace struct {
	Dir string
	// Known is unset if the file system does not say how much is Free. Total is 0 if it does not give its size.
	Known       bool
	Free, Total int64
	// Needed is what one save of the whole state may take.
	Needed int64
	// Reserved gives the size of each reserve that exists.
	Reserved map[Reserve]int64
	// SavedAt is when slurmctld last saved its jobs, or zero.
	SavedAt time.Time
}

// Reserve names a file beside the state that holds space back, and is deleted to let slurmctld save on a full disk.
type Reserve string

// A pass releases RunReserve when the disk is about to fill. Whatever fills the disk may take that space too,
// so StopReserve stays until systemd stops slurmctld, as at a reboot.
const (
	RunReserve  Reserve = "muster-reserve-run"
	StopReserve Reserve = "muster-reserve-stop"
)

// Reserves lists both reserves.
var Reserves = []Reserve{RunReserve, StopReserve}

const (
	smallestReserve = 8 << 20
	// plentyFree is never reported as low, however large the disk.
	plentyFree = 2 << 30
	// overdueSave is twice the interval at which slurmctld saves its jobs even if none has changed.
	overdueSave = 10 * time.Minute
)

// ReserveSize is the size of each reserve. It doubles as the state grows, so that the files are seldom rewritten.
func (d DiskSpace) ReserveSize() int64 {
	size := int64(smallestReserve)
	for size < d.Needed {
		size *= 2
	}
	return size
}

// AddBacklog allows for the accounting records that slurmctld writes to its folder when it stops or reconfigures.
func (d *DiskSpace) AddBacklog(records int) {
	const recordSize = 1 << 10
	d.Needed += int64(records) * recordSize
}

// Full reports that a save may not fit.
func (d DiskSpace) Full() bool { return d.Known && d.Free < d.Needed }

// Low reports that less than a tenth of the disk is free, or little more than the state needs.
func (d DiskSpace) Low() bool {
	return d.Known && d.Free < max(4*d.Needed, min(d.Total/10, plentyFree))
}

// SaveIsOverdue reports that a slurmctld has missed its periodic saves, which it counts from its start.
func (d DiskSpace) SaveIsOverdue(now, started time.Time) bool {
	return !d.SavedAt.IsZero() && now.Sub(d.SavedAt) > overdueSave && now.Sub(started) > overdueSave
}

// Problem is what the operator should know of a disk that is [DiskSpace.Low].
func (d DiskSpace) Problem() juju.Status {
	free := mebibytes(d.Free)
	if !d.Full() {
		return juju.Active("the disk of %s is nearly full: %s is free", d.Dir, free)
	}
	return juju.Blocked("the disk of %s is full: %s is free, and slurmctld needs %s to save its jobs; make room, and do not reconfigure or restart it until then",
		d.Dir, free, mebibytes(d.Needed))
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
