package disk

import (
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/afero/mem"
)

// Plenty is the free room of a disk that nothing has filled. Writes do not use it up.
const Plenty = 100 << 30

// SetFreeBytes leaves so much room. Writes then use it up, and removals give it back.
func (d *Disk) SetFreeBytes(free int64) {
	d.limited = free < Plenty
	d.capacity = d.used() + free
}

// FreeBytes returns the room that is left.
func (d *Disk) FreeBytes() int64 {
	if !d.limited {
		return Plenty
	}
	return max(0, d.capacity-d.used())
}

func (d *Disk) used() (total int64) {
	for name, file := range d.files {
		if !file.IsDir() && !inMemory(name) {
			total += file.Size()
		}
	}
	return total
}

// inMemory reports a path that Linux keeps off the disk.
func inMemory(name string) bool {
	return strings.HasPrefix(name, "/run/") || strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/")
}

// File is an open file. It keeps to the disk's room and to the disk's clock.
type File struct {
	*mem.File
	disk *Disk
}

// FreeBytes returns the room that is left on the file's disk, as fstatfs does.
func (f *File) FreeBytes() int64 {
	if inMemory(f.Name()) {
		return Plenty
	}
	return f.disk.FreeBytes()
}

// largestSize returns how large the file can grow.
func (f *File) largestSize() int64 { return f.Info().Size() + f.FreeBytes() }

func (f *File) noSpace(op string) error {
	return &fs.PathError{Op: op, Path: f.Name(), Err: syscall.ENOSPC}
}

// Write writes what fits, as a real disk does, and fails if that is not all.
func (f *File) Write(data []byte) (int, error) {
	offset, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	fits := min(int64(len(data)), f.largestSize()-offset)
	if fits < 0 {
		return 0, f.noSpace("write")
	}
	n, err := f.File.Write(data[:fits])
	f.disk.stamp(f.Data())
	if err == nil && n < len(data) {
		err = f.noSpace("write")
	}
	return n, err
}

// WriteAt is [File.Write] at an offset.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return f.Write(data)
}

// WriteString is [File.Write] for text.
func (f *File) WriteString(text string) (int, error) { return f.Write([]byte(text)) }

// Truncate sets the file's size. No file is sparse, so growth needs room.
func (f *File) Truncate(size int64) error {
	if size > f.largestSize() {
		return f.noSpace("truncate")
	}
	defer f.disk.stamp(f.Data())
	return f.File.Truncate(size)
}

// Close keeps the time of the last write, which afero would replace with the real time.
func (f *File) Close() error {
	defer mem.SetModTime(f.Data(), f.Info().ModTime())
	return f.File.Close()
}

func (d *Disk) stamp(file *mem.FileData) { mem.SetModTime(file, d.now()) }
