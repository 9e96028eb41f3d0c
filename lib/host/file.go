package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/afero"
)

// File is the content and attributes that a file should have.
type File struct {
	Path string
	Data []byte
	// Mode defaults to 0644.
	Mode fs.FileMode
	// Owner defaults to the user of this process.
	Owner *Owner
	// Fence, if set, is called just before the new content replaces the old. Its error leaves the old.
	Fence func() error
}

// Owner is a user and a group, by number.
type Owner struct{ UID, GID int }

// ReadFile returns a file's content.
func (h Host) ReadFile(path string) ([]byte, error) { return afero.ReadFile(h.FS, path) }

// WriteFile makes a file hold what it should, and reports whether it had to write.
// It creates missing folders. A crash or a power cut leaves the old content or the new, never a mix.
//
// Do not use changed to decide on a restart: if the pass is killed after the write, the next one sees no change.
// Package systemd does that safely.
func (h Host) WriteFile(file File) (changed bool, err error) {
	if file.Mode == 0 {
		file.Mode = 0o644
	}
	if h.holds(file) {
		return false, nil
	}
	if err := h.replace(file); err != nil {
		return false, fmt.Errorf("cannot write %s: %w", file.Path, err)
	}
	return true, nil
}

// RemoveFile removes a file if it exists, and reports whether it did.
func (h Host) RemoveFile(path string) (removed bool, err error) {
	if _, err := h.FS.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err := h.FS.Remove(path); err != nil {
		return false, fmt.Errorf("cannot remove %s: %w", path, err)
	}
	return true, nil
}

func (h Host) holds(file File) bool {
	info, err := h.FS.Stat(file.Path)
	if err != nil || info.Mode().Perm() != file.Mode.Perm() || info.Size() != int64(len(file.Data)) {
		return false
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	if known && file.Owner != nil && *file.Owner != (Owner{int(stat.Uid), int(stat.Gid)}) {
		return false
	}
	current, err := h.ReadFile(file.Path)
	return err == nil && bytes.Equal(current, file.Data)
}

func (h Host) replace(file File) error {
	dir := filepath.Dir(file.Path)
	if err := h.FS.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Each write stages under a name of its own, so that two writers never mix their content.
	prefix := "." + filepath.Base(file.Path) + ".new"
	staged, err := afero.TempFile(h.FS, dir, prefix)
	if err != nil {
		return err
	}
	err = h.fill(staged, file)
	err = errors.Join(err, staged.Close())
	if err == nil && file.Fence != nil {
		err = file.Fence()
	}
	if err == nil {
		err = h.FS.Rename(staged.Name(), file.Path)
	}
	if err != nil {
		_ = h.FS.Remove(staged.Name())
		return err
	}
	folder, err := h.FS.Open(dir)
	if err != nil {
		return err
	}
	h.removeStaged(folder, dir, prefix)
	err = folder.Sync()
	return errors.Join(err, folder.Close())
}

// removeStaged removes the staged files that crashes have left. If one belongs to a writer that is only
// paused, that writer's rename fails, and the newer content stays.
func (h Host) removeStaged(folder afero.File, dir, prefix string) {
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		number, staged := strings.CutPrefix(name, prefix)
		if staged && strings.Trim(number, "0123456789") == "" {
			_ = h.FS.Remove(filepath.Join(dir, name))
		}
	}
}

func (h Host) fill(staged afero.File, file File) error {
	if _, err := staged.Write(file.Data); err != nil {
		return err
	}
	if err := h.FS.Chmod(staged.Name(), file.Mode); err != nil {
		return err
	}
	if file.Owner != nil {
		if err := h.FS.Chown(staged.Name(), file.Owner.UID, file.Owner.GID); err != nil {
			return err
		}
	}
	return staged.Sync()
}
