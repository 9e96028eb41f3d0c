package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// copyTimeout limits a copy of the whole state to or from shared storage.
const copyTimeout = 15 * time.Minute

// files lists those that make up the state, relative to its folder.
func (s Store) files() ([]string, error) {
	if _, err := s.host.FS.Stat(s.Dir()); errors.Is(err, fs.ErrNotExist) && !s.isShared() {
		return nil, nil
	}
	return s.filesIn("")
}

// filesIn leaves out links. The state's folder itself may be one that an operator has made.
func (s Store) filesIn(folder string) (names []string, err error) {
	entries, err := afero.ReadDir(s.host.FS, path.Join(s.Dir(), folder))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case name == failoverDir || name == lockName || name == heartbeatName || IsReserve(name):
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

// empty deletes the state, but for the files to keep, and leaves its folder to the user slurm alone.
func (s Store) empty(owner host.Owner, keep ...string) error {
	disk := s.host.FS
	dir := s.Dir()
	if err := cmp.Or(disk.MkdirAll(dir, 0o700), disk.Chown(dir, owner.UID, owner.GID)); err != nil {
		return err
	}
	entries, err := afero.ReadDir(disk, dir)
	for _, entry := range entries {
		if entry.Name() != failoverDir && entry.Name() != "lost+found" && !slices.Contains(keep, entry.Name()) {
			err = cmp.Or(err, disk.RemoveAll(dir+"/"+entry.Name()))
		}
	}
	return err
}

// put writes one file of the state. It and its folders belong to the user slurm, unless it is Muster's own.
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
	_, err = io.Copy(out, file.Content)
	err = cmp.Or(err, out.Close())
	if strings.HasPrefix(file.Name, "muster-") {
		return err
	}
	for ; err == nil && name != s.Dir(); name = path.Dir(name) {
		err = disk.Chown(name, owner.UID, owner.GID)
	}
	return err
}

// between runs f, which uses two stores, under the timeout for shared storage.
func (s Store) between(to Store, f func() error) error {
	if to.isShared() {
		return to.do(copyTimeout, f)
	}
	return s.do(copyTimeout, f)
}

// Prepare empties the target of a move, and checks that it could take the state. A whole copy of the
// state that is there already is set aside.
func (s Store) Prepare(ctx context.Context, to Store, owner host.Owner) error {
	return s.between(to, func() error {
		if err := to.checkParents(owner); err != nil {
			return err
		}
		if _, err := to.readControl(); to.isShared() && err == nil {
			if err := s.host.FS.Rename(to.Dir(), to.Dir()+s.host.Clock.Now().UTC().Format(".replaced-20060102T150405.000Z")); err != nil {
				return err
			}
		}
		const probe = "probe"
		if err := cmp.Or(to.empty(owner), to.put(backup.File{Name: probe, Mode: 0o600, Content: strings.NewReader(probe)}, owner)); err != nil {
			return err
		}
		// A folder on the way may be closed to slurmctld's user.
		if _, err := s.host.Run(ctx, host.Command{Name: "runuser", Args: []string{"--user=slurm", "--", "rm", to.Dir() + "/" + probe}}); err != nil {
			return fmt.Errorf("the user slurm cannot write there: %w", err)
		}
		return cmp.Or(to.empty(owner), s.fitsIn(to))
	})
}

// fitsIn asks for twice the state's size, since Slurm keeps the last version of each file too.
func (s Store) fitsIn(to Store) error {
	size, _ := s.Size()
	needed := spareSpace + 2*size
	folder, err := to.host.FS.Open(to.Dir())
	if err != nil {
		return err
	}
	defer folder.Close()
	if free, known := machine.FreeBytes(folder); known && free < needed {
		return fmt.Errorf("it has %d KiB free, and the state needs %d", free>>10, needed>>10)
	}
	return nil
}

// CopyTo copies the state to a store that has been prepared, and reads the copy back. slurmctld must be stopped.
func (s Store) CopyTo(ctx context.Context, to Store, owner host.Owner) error {
	return s.between(to, func() error {
		names, err := s.files()
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := s.copyFile(name, to, owner); err != nil {
				return err
			}
		}
		if err := cmp.Or(machine.SyncAll(ctx, s.host, to.Dir()), s.verify(names, to), s.fence()); err != nil || !to.isShared() {
			return err
		}
		return sharedFile[Control](to, "control").Save(to.host, to.Control)
	})
}

func (s Store) copyFile(name string, to Store, owner host.Owner) error {
	file, err := s.host.FS.Open(s.Dir() + "/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return to.put(backup.File{Name: name, Mode: info.Mode().Perm(), Content: file}, owner)
}

func (s Store) verify(names []string, copied Store) error {
	for _, name := range names {
		original, originalErr := s.host.ReadFile(s.Dir() + "/" + name)
		duplicate, duplicateErr := copied.host.ReadFile(copied.Dir() + "/" + name)
		if err := cmp.Or(originalErr, duplicateErr); err != nil {
			return err
		} else if !bytes.Equal(original, duplicate) {
			return fmt.Errorf("the copy of %s differs from it", name)
		}
	}
	return nil
}

// Delete removes a copy of the state that is no longer in force.
func (s Store) Delete(owner host.Owner) error {
	if !s.isShared() {
		return s.empty(owner)
	}
	return s.do(copyTimeout, func() error { return s.host.FS.RemoveAll(s.Directory) })
}

// Size returns the bytes of the state.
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
