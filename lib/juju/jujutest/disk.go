package jujutest

import (
	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/disk"
)

// PlentyOfRoom is the free room of a disk that no test has filled. Writes do not use it up.
const PlentyOfRoom = disk.Plenty

// Disk is a file system in memory, whose files are stamped with the model's time. Each file that is open on it
// has the method FreeBytes() int64, which stands in for fstatfs.
type Disk interface {
	afero.Fs
	// SetFreeBytes leaves so much room. Writes then use it up and fail with ENOSPC, and removals give it back.
	// /run, /proc and /sys take no room.
	SetFreeBytes(free int64)
	// FreeBytes returns the room that is left.
	FreeBytes() int64
}

// NewDisk returns an empty disk for [Machine.Mount].
func (m *Model) NewDisk() Disk { return disk.New(m.loop.Now) }

// Disk returns the machine's own disk, without what is mounted on it.
func (m *Machine) Disk() Disk { return m.fs.Own() }

// BeforeOpen has f called whenever a file or a folder is about to be opened. f can keep it up to date, as the kernel does /proc.
func (m *Machine) BeforeOpen(path string, f func()) { m.fs.BeforeOpen(path, f) }
