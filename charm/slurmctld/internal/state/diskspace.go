package state

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/juju"
)

// saveMargin allows for the jobs that slurmctld has accepted since its last save.
const saveMargin = 1 << 20

// ReadDiskSpace measures the disk on which slurmctld saves. It opens none of the state's files.
func (s Store) ReadDiskSpace() (DiskSpace, error) {
	return read(s, storageTimeout, func() (DiskSpace, error) {
		space := DiskSpace{Dir: s.Dir(), Needed: saveMargin, Reserved: map[Reserve]int64{}}
		folder, err := s.host.FS.Open(s.Dir())
		if errors.Is(err, fs.ErrNotExist) {
			return space, nil
		}
		if err != nil {
			return space, err
		}
		defer folder.Close()
		space.Free, space.Known = machine.FreeBytes(folder)
		space.Total = machine.TotalBytes(folder)
		entries, err := folder.Readdir(0)
		for _, entry := range entries {
			space.add(entry)
		}
		return space, err
	})
}

// add counts one entry of the state's folder.
func (d *DiskSpace) add(entry fs.FileInfo) {
	name := entry.Name()
	isMusters := strings.HasPrefix(name, "muster-")
	isOtherVersion := strings.HasSuffix(name, ".old") || strings.HasSuffix(name, ".new")
	switch {
	case IsReserve(name):
		d.Reserved[Reserve(name)] = entry.Size()
	case !entry.IsDir() && !isMusters && !isOtherVersion:
		// Slurm writes a new version of each file before it deletes an old one, so a save needs the file's size
		// again. Twice the size allows for a queue that has doubled since.
		d.Needed += 2 * entry.Size()
	}
	if name == "job_state" {
		d.SavedAt = entry.ModTime()
	}
}

// DiskSpace describes the disk on which slurmctld saves its state. When a save fails, slurmctld only logs that. Its
// next start or reconfigure then loads the last good save, and loses the jobs submitted since.
type DiskSpace struct {
	Dir string
	// Known is unset if the file system does not report its free space. Total is 0 if it does not report its size.
	Known       bool
	Free, Total int64
	// Needed is what one save of the whole state may take.
	Needed int64
	// Reserved gives the size of each reserve that exists.
	Reserved map[Reserve]int64
	// SavedAt is when slurmctld last saved its jobs, or zero.
	SavedAt time.Time
}

const (
	smallestReserve = 8 << 20
	// plentyFree is an amount of free space that is not low merely because the disk is large.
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

// SaveIsOverdue reports whether slurmctld has missed its periodic saves. started is when slurmctld started, since its
// first periodic save is timed from then.
func (d DiskSpace) SaveIsOverdue(now, started time.Time) bool {
	return !d.SavedAt.IsZero() && now.Sub(d.SavedAt) > overdueSave && now.Sub(started) > overdueSave
}

// Problem returns the unit's status for a disk that is [DiskSpace.Low].
func (d DiskSpace) Problem() juju.Status {
	free := mebibytes(d.Free)
	if !d.Full() {
		return juju.Active("the disk of %s is nearly full: %s is free", d.Dir, free)
	}
	return juju.Blocked("the disk of %s is full: %s is free, and slurmctld needs %s to save its jobs; make room, and do not reconfigure or restart it until then",
		d.Dir, free, mebibytes(d.Needed))
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
