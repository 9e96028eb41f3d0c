package state

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/lib/host"
)

// copyTimeout limits a copy of the whole state to or from shared storage.
const copyTimeout = 15 * time.Minute

// files lists the files of the state, relative to its folder.
func (s Store) files() ([]string, error) {
	if _, err := s.host.FS.Stat(s.Dir()); errors.Is(err, fs.ErrNotExist) && !s.isShared() {
		return nil, nil
	}
	return s.filesIn("")
}

// filesIn lists the files below one folder of the state. It skips symbolic links inside the state, but the state's
// folder itself may be a link that an operator has made.
func (s Store) filesIn(folder string) (names []string, err error) {
	entries, err := afero.ReadDir(s.host.FS, path.Join(s.Dir(), folder))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if name == failoverDir || name == lockName || name == heartbeatName || IsReserve(name) {
			continue
		}
		switch {
		case entry.IsDir():
			below, err := s.filesIn(name)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		case entry.Mode().IsRegular():
			names = append(names, name)
		}
	}
	return names, nil
}

// empty deletes the state, except for the files in keep, and makes the user slurm the owner of its folder.
// It goes on after a file that it cannot delete, and returns the first error.
func (s Store) empty(owner host.Owner, keep ...string) error {
	disk := s.host.FS
	dir := s.Dir()
	mkdirErr := disk.MkdirAll(dir, 0o700)
	chownErr := disk.Chown(dir, owner.UID, owner.GID)
	if err := cmp.Or(mkdirErr, chownErr); err != nil {
		return err
	}
	entries, err := afero.ReadDir(disk, dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == failoverDir || name == "lost+found" || slices.Contains(keep, name) {
			continue
		}
		removeErr := disk.RemoveAll(dir + "/" + name)
		err = cmp.Or(err, removeErr)
	}
	return err
}

// put writes one file of the state. It gives the file and its folders to the user slurm, unless the file is one of
// Muster's own records.
func (s Store) put(file backup.File, owner host.Owner) error {
	disk := s.host.FS
	name := s.Dir() + "/" + file.Name
	if err := disk.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	out, err := disk.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(out, file.Content)
	closeErr := out.Close()
	if err := cmp.Or(copyErr, closeErr); err != nil {
		return err
	}
	if strings.HasPrefix(file.Name, "muster-") {
		return nil
	}
	for ; name != s.Dir(); name = path.Dir(name) {
		if err := disk.Chown(name, owner.UID, owner.GID); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes a copy of the state that is no longer in use.
func (s Store) Delete(owner host.Owner) error {
	if !s.isShared() {
		return s.empty(owner)
	}
	return s.do(copyTimeout, func() error { return s.host.FS.RemoveAll(s.Directory) })
}

// Size returns the size of the state in bytes.
func (s Store) Size() (int64, error) {
	return read(s, copyTimeout, func() (size int64, err error) {
		names, err := s.files()
		for _, name := range names {
			if info, err := s.host.FS.Stat(s.Dir() + "/" + name); err == nil {
				size += info.Size()
			}
		}
		return size, err
	})
}
