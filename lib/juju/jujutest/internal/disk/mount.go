package disk

import (
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/afero"
)

// Tree is a machine's disk, on one folder of which another file system may be mounted.
type Tree struct {
	own     *Disk
	dir     string
	mounted afero.Fs
	// beforeOpen is by path.
	beforeOpen map[string]func()
}

// NewTree returns an empty disk with nothing mounted.
func NewTree(now func() time.Time) *Tree {
	return &Tree{own: New(now), beforeOpen: map[string]func(){}}
}

// Own returns the disk under the mount.
func (t *Tree) Own() *Disk { return t.own }

// Mount has a file system serve every path under dir, by the same name. nil unmounts it.
func (t *Tree) Mount(dir string, mounted afero.Fs) {
	t.dir = dir
	t.mounted = mounted
}

// BeforeOpen has f called whenever a path is about to be opened.
func (t *Tree) BeforeOpen(name string, f func()) { t.beforeOpen[name] = f }

func (t *Tree) at(name string) afero.Fs {
	if t.mounted != nil && (name == t.dir || strings.HasPrefix(name, t.dir+"/")) {
		return t.mounted
	}
	return t.own
}

// Name names the kind of file system.
func (t *Tree) Name() string { return t.own.Name() }

// Create implements [afero.Fs].
func (t *Tree) Create(name string) (afero.File, error) { return t.at(name).Create(name) }

// Mkdir implements [afero.Fs].
func (t *Tree) Mkdir(name string, mode fs.FileMode) error { return t.at(name).Mkdir(name, mode) }

// MkdirAll implements [afero.Fs].
func (t *Tree) MkdirAll(name string, mode fs.FileMode) error { return t.at(name).MkdirAll(name, mode) }

// Open implements [afero.Fs].
func (t *Tree) Open(name string) (afero.File, error) { return t.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile implements [afero.Fs].
func (t *Tree) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	if f := t.beforeOpen[name]; f != nil {
		f()
	}
	return t.at(name).OpenFile(name, flag, mode)
}

// Stat implements [afero.Fs].
func (t *Tree) Stat(name string) (fs.FileInfo, error) { return t.at(name).Stat(name) }

// Remove implements [afero.Fs].
func (t *Tree) Remove(name string) error { return t.at(name).Remove(name) }

// RemoveAll implements [afero.Fs].
func (t *Tree) RemoveAll(name string) error { return t.at(name).RemoveAll(name) }

// Rename implements [afero.Fs].
func (t *Tree) Rename(name, to string) error { return t.at(name).Rename(name, to) }

// Chmod implements [afero.Fs].
func (t *Tree) Chmod(name string, mode fs.FileMode) error { return t.at(name).Chmod(name, mode) }

// Chown implements [afero.Fs].
func (t *Tree) Chown(name string, uid, gid int) error { return t.at(name).Chown(name, uid, gid) }

// Chtimes implements [afero.Fs].
func (t *Tree) Chtimes(name string, accessed, modified time.Time) error {
	return t.at(name).Chtimes(name, accessed, modified)
}
