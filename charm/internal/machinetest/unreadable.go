package machinetest

import (
	"io/fs"

	"github.com/spf13/afero"
)

// Unreadable is a disk on which one file or folder cannot be opened.
type Unreadable struct {
	afero.Fs
	Path string
	Err  error
}

// Open fails with Err for Path.
func (u Unreadable) Open(name string) (afero.File, error) {
	if name == u.Path {
		return nil, &fs.PathError{Op: "open", Path: name, Err: u.Err}
	}
	return u.Fs.Open(name)
}
