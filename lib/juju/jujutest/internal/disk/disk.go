// Package disk is a file system in memory that behaves as [afero.MemMapFs] does. It is cheaper: the
// index takes no locks, since a model runs one process at a time, and a file is renamed without a
// search for what is inside it.
package disk

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"github.com/spf13/afero/mem"
)

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Disk is an [afero.Fs]. A file's missing folders are made along with it.
type Disk struct {
	files map[string]*mem.FileInfo
	// owners holds those that are not root.
	owners map[*mem.FileInfo]*syscall.Stat_t
	now    func() time.Time
	// capacity counts only while limited is set.
	limited  bool
	capacity int64
}

// New returns an empty disk, which stamps its files by a clock.
func New(now func() time.Time) *Disk {
	return &Disk{now: now, files: map[string]*mem.FileInfo{"/": folder("/", 0o755)}, owners: map[*mem.FileInfo]*syscall.Stat_t{}}
}

func folder(name string, mode fs.FileMode) *mem.FileInfo {
	data := mem.CreateDir(name)
	mem.SetMode(data, fs.ModeDir|mode)
	return mem.GetFileInfo(data)
}

func clean(name string) string {
	name = path.Clean(name)
	if name == "." || name == ".." {
		return "/"
	}
	return name
}

// lookup returns nil for a missing file. Most names are clean as they come.
func (d *Disk) lookup(name string) *mem.FileInfo {
	if file := d.files[name]; file != nil {
		return file
	}
	return d.files[clean(name)]
}

func (d *Disk) find(op, name string) (*mem.FileInfo, error) {
	if file := d.lookup(name); file != nil {
		return file, nil
	}
	return nil, &fs.PathError{Op: op, Path: clean(name), Err: fs.ErrNotExist}
}

// link enters a file under its name, and makes its missing folders with a mode.
func (d *Disk) link(file *mem.FileInfo, mode fs.FileMode) {
	name := file.FileData.Name()
	d.files[name] = file
	dir := clean(path.Dir(name))
	if d.files[dir] == nil {
		d.link(folder(dir, mode), mode)
	}
	mem.InitializeDir(d.files[dir].FileData)
	mem.AddToMemDir(d.files[dir].FileData, file.FileData)
}

func (d *Disk) unlink(file *mem.FileInfo) {
	name := file.FileData.Name()
	if parent := d.lookup(path.Dir(name)); parent != nil {
		mem.RemoveFromMemDir(parent.FileData, file.FileData)
	}
	delete(d.files, name)
}

// tree returns a file and all that is inside it, each folder ahead of its content.
func (d *Disk) tree(root *mem.FileInfo) []*mem.FileInfo {
	files := []*mem.FileInfo{root}
	if root.IsDir() {
		prefix := root.FileData.Name() + "/"
		for _, name := range slices.Sorted(maps.Keys(d.files)) {
			if strings.HasPrefix(name, prefix) {
				files = append(files, d.files[name])
			}
		}
	}
	return files
}

// Name names the kind of file system.
func (*Disk) Name() string { return "Disk" }

// Create makes an empty file, in place of any other.
func (d *Disk) Create(name string) (afero.File, error) {
	return &File{mem.NewFileHandle(d.create(name).FileData), d}, nil
}

func (d *Disk) create(name string) *mem.FileInfo {
	file := mem.GetFileInfo(mem.CreateFile(clean(name)))
	d.stamp(file.FileData)
	d.link(file, 0)
	return file
}

// Mkdir makes a folder.
func (d *Disk) Mkdir(name string, mode fs.FileMode) error {
	if d.lookup(name) != nil {
		return &fs.PathError{Op: "mkdir", Path: clean(name), Err: fs.ErrExist}
	}
	return d.MkdirAll(name, mode)
}

// MkdirAll makes a folder, unless the name is taken.
func (d *Disk) MkdirAll(name string, mode fs.FileMode) error {
	if d.lookup(name) == nil {
		d.link(folder(clean(name), mode&modeBits), mode&modeBits)
	}
	return nil
}

// Open opens a file for reading.
func (d *Disk) Open(name string) (afero.File, error) { return d.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile opens a file as [os.OpenFile] does.
func (d *Disk) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	file, err := d.find("open", name)
	switch {
	case err == nil && flag&os.O_EXCL != 0:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrExist}
	case err != nil && flag&os.O_CREATE == 0:
		return nil, err
	case err != nil:
		file = d.create(name)
		mem.SetMode(file.FileData, mode&modeBits)
	case flag == os.O_RDONLY:
		return &File{mem.NewReadOnlyFileHandle(file.FileData), d}, nil
	}
	// Neither call fails on a handle that is open for writing.
	handle := &File{mem.NewFileHandle(file.FileData), d}
	if flag&os.O_APPEND != 0 {
		_, _ = handle.Seek(0, io.SeekEnd)
	}
	if flag&os.O_TRUNC != 0 && flag&(os.O_RDWR|os.O_WRONLY) != 0 {
		_ = handle.Truncate(0)
	}
	return handle, nil
}

// Stat describes a file.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	file, err := d.find("open", name)
	if err != nil {
		return nil, err
	}
	return ownedInfo{file, cmp.Or(d.owners[file], &rootOwned)}, nil
}

var rootOwned syscall.Stat_t

type ownedInfo struct {
	*mem.FileInfo
	owner *syscall.Stat_t
}

func (i ownedInfo) Sys() any { return i.owner }

func (d *Disk) change(op, name string, apply func(*mem.FileInfo)) error {
	file, err := d.find(op, name)
	if err == nil {
		apply(file)
	}
	return err
}

// Remove removes a file or a folder.
func (d *Disk) Remove(name string) error { return d.change("remove", name, d.unlink) }

// RemoveAll removes a file, or a folder with all that is inside it, if it exists.
func (d *Disk) RemoveAll(name string) error {
	if root := d.lookup(name); root != nil {
		for _, file := range d.tree(root) {
			d.unlink(file)
		}
	}
	return nil
}

// Rename moves a file, or a folder with all that is inside it.
func (d *Disk) Rename(from, to string) error {
	from = clean(from)
	to = clean(to)
	if from == to {
		return nil
	}
	return d.change("rename", from, func(root *mem.FileInfo) {
		files := d.tree(root)
		for _, file := range slices.Backward(files) {
			d.unlink(file)
		}
		for _, file := range files {
			mem.ChangeFileName(file.FileData, to+file.FileData.Name()[len(from):])
			d.link(file, 0)
		}
	})
}

// Chmod sets a file's permissions.
func (d *Disk) Chmod(name string, mode fs.FileMode) error {
	return d.change("chmod", name, func(file *mem.FileInfo) { mem.SetMode(file.FileData, file.Mode()&^modeBits|mode&modeBits) })
}

// Chown sets a file's owner.
func (d *Disk) Chown(name string, uid, gid int) error {
	return d.change("chown", name, func(file *mem.FileInfo) {
		d.owners[file] = &syscall.Stat_t{Uid: uint32(uid), Gid: uint32(gid)} //nolint:gosec // Ids have 32 bits.
	})
}

// Chtimes sets when a file was last changed.
func (d *Disk) Chtimes(name string, _, modified time.Time) error {
	return d.change("chtimes", name, func(file *mem.FileInfo) { mem.SetModTime(file.FileData, modified) })
}
