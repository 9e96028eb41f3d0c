package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// ErrForeignLink means that a path leads through a symbolic link that a user other than root has made, in a
// folder that such a user can write. Root would otherwise read, write or chown whatever that user points it at.
var ErrForeignLink = errors.New("is a link that root did not make")

// maxLinks is Linux's own limit.
const maxLinks = 40

// localDisk returns the machine's file system. For root, it refuses each [ErrForeignLink].
func localDisk() afero.Fs {
	if os.Geteuid() != 0 {
		return afero.NewOsFs()
	}
	return rootDisk{}
}

// rootDisk takes each path apart at the first folder that another user can write. Below that folder it works through
// an [os.Root], so that a link which appears after the check cannot lead out of its own folder either.
type rootDisk struct{}

// place is a path in two parts. rest is "" if only root can write the folders on the way.
type place struct{ folder, rest string }

// checkPath checks every link on the way to name, and with follow, name itself.
func checkPath(name string, follow bool) (place, error) {
	follow = follow || strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.")
	path, err := filepath.Abs(name)
	for links := 0; err == nil && links < maxLinks; links++ {
		var found place
		found, path, err = walkPath(path, follow)
		if path == "" {
			return found, err
		}
	}
	if err == nil {
		err = &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
	}
	return place{}, err
}

// walkPath goes down a clean path. At a link of root's it returns the path to walk in its place.
func walkPath(path string, follow bool) (found place, next string, err error) {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	// The kernel makes the links there, and shows them as other users'.
	if len(names) > 0 && slices.Contains([]string{"proc", "sys"}, names[0]) {
		return place{}, "", nil
	}
	folder := "/"
	for i, name := range names {
		last := i == len(names)-1
		if last && !follow {
			break
		}
		current := filepath.Join(folder, name)
		info, err := os.Lstat(current)
		if err != nil {
			// The operation itself will say what is wrong, or make what is missing.
			break
		}
		rest := filepath.Join(names[i+1:]...)
		if info.Mode()&fs.ModeSymlink != 0 {
			target, err := readTrustedLink(current, found.rest != "")
			if err != nil {
				return place{}, "", err
			}
			if !filepath.IsAbs(target) {
				target = filepath.Join(folder, target)
			}
			return place{}, filepath.Join(target, rest), nil
		}
		if found.rest == "" && info.IsDir() && (!ownedByRoot(info) || info.Mode().Perm()&0o022 != 0) {
			found = place{folder: current, rest: rest}
		}
		folder = current
	}
	return found, "", nil
}

// readTrustedLink returns a link's target. exposed is set if another user can replace the link.
func readTrustedLink(path string, exposed bool) (string, error) {
	var before, after unix.Stat_t
	beforeErr := unix.Lstat(path, &before)
	target, err := os.Readlink(path)
	if err != nil || !exposed {
		return target, err
	}
	// The link must not have been swapped for another, and back, while it was read.
	afterErr := unix.Lstat(path, &after)
	if beforeErr != nil || afterErr != nil || before.Uid != 0 || before.Ino != after.Ino || before.Ctim != after.Ctim {
		return "", foreignLink(path)
	}
	return target, nil
}

func foreignLink(path string) error {
	return fmt.Errorf("%s %w; remove it, or give it to root with chown --no-dereference", path, ErrForeignLink)
}

func ownedByRoot(info fs.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && stat.Uid == 0
}

// open returns the deepest folder on the way that exists, and the path from there.
func (p place) open() (root *os.Root, rest string, err error) {
	root, err = os.OpenRoot(p.folder)
	if err != nil {
		return nil, "", err
	}
	rest = p.rest
	for {
		name, below, isFolder := strings.Cut(rest, "/")
		if !isFolder {
			return root, rest, nil
		}
		next, err := root.OpenRoot(name)
		if err != nil {
			// The operation itself will say what is wrong, or make what is missing.
			return root, rest, nil
		}
		opened, _ := next.Stat(".")
		named, _ := root.Lstat(name)
		_ = root.Close()
		root = next
		if !os.SameFile(opened, named) {
			return nil, "", errors.Join(foreignLink(root.Name()), root.Close())
		}
		rest = below
	}
}

// within does one thing to a path: plainly if no other user can write on the way, and otherwise confined.
func within[T any](name string, follow bool, plain func(string) (T, error), confined func(*os.Root, string) (T, error)) (none T, _ error) {
	at, err := checkPath(name, follow)
	if err != nil {
		return none, err
	}
	if at.rest == "" {
		return plain(name)
	}
	root, rest, err := at.open()
	if err != nil {
		return none, err
	}
	defer root.Close()
	value, err := confined(root, rest)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = name
	}
	return value, err
}

// change is [within] for an operation that has no result.
func change(name string, follow bool, plain func(string) error, confined func(*os.Root, string) error) error {
	_, err := within(name, follow,
		func(name string) (struct{}, error) { return struct{}{}, plain(name) },
		func(root *os.Root, rest string) (struct{}, error) { return struct{}{}, confined(root, rest) })
	return err
}

func (rootDisk) Name() string { return "rootDisk" }

func (d rootDisk) Create(name string) (afero.File, error) {
	return d.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (d rootDisk) Open(name string) (afero.File, error) { return d.OpenFile(name, os.O_RDONLY, 0) }

func (rootDisk) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	file, err := openFile(name, flag, mode)
	if err != nil {
		// A nil *os.File would not be a nil afero.File.
		return nil, err
	}
	return file, nil
}

func openFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return within(name, flag&os.O_EXCL == 0,
		func(name string) (*os.File, error) { return os.OpenFile(name, flag, mode) },
		func(root *os.Root, rest string) (*os.File, error) { return root.OpenFile(rest, flag, mode.Perm()) })
}

func (rootDisk) Stat(name string) (fs.FileInfo, error) {
	return within(name, true, os.Stat, (*os.Root).Stat)
}

// LstatIfPossible keeps [afero.Walk] from following links.
func (rootDisk) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := within(name, false, os.Lstat, (*os.Root).Lstat)
	return info, true, err
}

func (rootDisk) ReadlinkIfPossible(name string) (string, error) {
	return within(name, false, os.Readlink, (*os.Root).Readlink)
}

func (rootDisk) SymlinkIfPossible(target, name string) error {
	return change(name, false,
		func(name string) error { return os.Symlink(target, name) },
		func(root *os.Root, rest string) error { return root.Symlink(target, rest) })
}

func (rootDisk) Remove(name string) error { return change(name, false, os.Remove, (*os.Root).Remove) }

func (rootDisk) RemoveAll(name string) error {
	return change(name, false, os.RemoveAll, (*os.Root).RemoveAll)
}

func (rootDisk) Mkdir(name string, mode fs.FileMode) error {
	return change(name, false,
		func(name string) error { return os.Mkdir(name, mode) },
		func(root *os.Root, rest string) error { return root.Mkdir(rest, mode.Perm()) })
}

func (rootDisk) MkdirAll(name string, mode fs.FileMode) error {
	return change(name, true,
		func(name string) error { return os.MkdirAll(name, mode) },
		func(root *os.Root, rest string) error { return root.MkdirAll(rest, mode.Perm()) })
}

func (rootDisk) Chmod(name string, mode fs.FileMode) error {
	return change(name, true,
		func(name string) error { return os.Chmod(name, mode) },
		func(root *os.Root, rest string) error { return root.Chmod(rest, mode) })
}

func (rootDisk) Chown(name string, uid, gid int) error {
	return change(name, true,
		func(name string) error { return os.Chown(name, uid, gid) },
		func(root *os.Root, rest string) error { return root.Lchown(rest, uid, gid) })
}

func (rootDisk) Chtimes(name string, accessed, modified time.Time) error {
	return change(name, true,
		func(name string) error { return os.Chtimes(name, accessed, modified) },
		func(root *os.Root, rest string) error { return root.Chtimes(rest, accessed, modified) })
}

// Rename opens both folders, since an [os.Root] renames only within itself.
func (rootDisk) Rename(from, to string) error {
	var folders [2]*os.File
	for i, name := range []string{from, to} {
		folder, err := openFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer folder.Close()
		folders[i] = folder
	}
	err := unix.Renameat(int(folders[0].Fd()), filepath.Base(from), int(folders[1].Fd()), filepath.Base(to))
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
