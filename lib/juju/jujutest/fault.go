package jujutest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/disk"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// ErrKilled is what every operation of a killed process returns. It wraps [context.Canceled].
var ErrKilled = loop.ErrKilled

// OperationKind is a way in which a charm reaches outside itself.
type OperationKind string

// The kinds of operation.
const (
	ToolOperation    OperationKind = "tool"
	CommandOperation OperationKind = "command"
	// FileOperation is a change to a file. Reads are not operations.
	FileOperation OperationKind = "file"
)

// Operation is one step that a charm is about to take.
type Operation struct {
	Unit string
	Hook string
	// Index counts the run's operations from 1.
	Index int
	Kind  OperationKind
	// Name is the tool or the program. For a file it is create, write, truncate, rename, remove,
	// mkdir, chmod, chown or chtimes, and Args holds the paths.
	Name string
	Args []string
}

// String returns the name and the arguments.
func (o Operation) String() string { return strings.Join(append([]string{o.Name}, o.Args...), " ") }

// BeforeOperation has f called before each operation of every charm, in place of any earlier f. To
// stage a race f may change the model, kill the hook, cut the power, or stall the hook with
// [Model.Advance].
func (m *Model) BeforeOperation(f func(Operation)) { m.beforeOperation = f }

// KillAt kills the charm's process just before its nth operation from now, in the run that is under
// way or else the next. A run with fewer operations is spared.
//
// From then on every operation fails with [ErrKilled] and has no effect. As in Juju, a killed hook
// commits nothing and runs again at once, an action commits nothing and fails, and juju-exec
// commits what the tools had been given.
func (u *Unit) KillAt(n int) {
	if u.hook != nil {
		u.hook.killAt = u.hook.operations + n
		return
	}
	u.killAt = n
}

// Kill kills the run that is under way, if any, even in its sleep. See [Unit.KillAt].
func (u *Unit) Kill() {
	if u.hook != nil {
		u.hook.process.Kill()
	}
}

// operate admits an operation, or refuses it because the process is dead.
func (c *hookContext) operate(op Operation) error {
	if c.process.Killed() {
		return ErrKilled
	}
	c.operations++
	if c.operations == c.killAt {
		c.process.Kill()
	} else if f := c.model.beforeOperation; f != nil {
		op.Unit = c.unit.name
		op.Hook = c.name
		op.Index = c.operations
		f(op)
	}
	if c.process.Killed() {
		return ErrKilled
	}
	return nil
}

// guardedHost is the machine as one process sees it, with admit asked before each operation.
func (m *Machine) guardedHost(admit func(Operation) error) host.Host {
	return host.Host{
		FS:    &guardedFS{Tree: m.fs, admit: admit, clock: m.model.Clock()},
		Clock: m.model.Clock(),
		Runner: host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if err := admit(Operation{Kind: CommandOperation, Name: cmd.Name, Args: cmd.Args}); err != nil {
				return host.Output{}, err
			}
			return m.execute(ctx, cmd)
		}),
	}
}

type guardedFS struct {
	*disk.Tree
	admit func(Operation) error
	clock Clock
}

func (g *guardedFS) change(name string, apply func() error, paths ...string) error {
	if err := g.admit(Operation{Kind: FileOperation, Name: name, Args: paths}); err != nil {
		return &fs.PathError{Op: name, Path: paths[0], Err: err}
	}
	return apply()
}

func (g *guardedFS) Create(path string) (afero.File, error) {
	return g.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (g *guardedFS) OpenFile(path string, flag int, mode fs.FileMode) (afero.File, error) {
	if flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) == 0 {
		return g.Tree.OpenFile(path, flag, mode)
	}
	var file afero.File
	err := g.change("create", func() (err error) {
		err = g.requireFolderOf("open", path)
		if err == nil {
			file, err = g.Tree.OpenFile(path, flag, mode)
		}
		return err
	}, path)
	if err != nil {
		return nil, err
	}
	return &guardedFile{File: file, fs: g}, nil
}

// requireFolderOf is as strict as a real disk. The test's own view of the disk makes missing folders.
func (g *guardedFS) requireFolderOf(op, path string) error {
	if _, err := g.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: op, Path: path, Err: syscall.ENOENT}
	}
	return nil
}

func (g *guardedFS) Mkdir(path string, mode fs.FileMode) error {
	if err := g.requireFolderOf("mkdir", path); err != nil {
		return err
	}
	return g.change("mkdir", func() error { return g.Tree.Mkdir(path, mode) }, path)
}

func (g *guardedFS) MkdirAll(path string, mode fs.FileMode) error {
	if exists, _ := afero.DirExists(g.Tree, path); exists {
		return nil
	}
	return g.change("mkdir", func() error { return g.Tree.MkdirAll(path, mode) }, path)
}

func (g *guardedFS) Remove(path string) error {
	if _, err := g.Stat(path); err != nil {
		return err
	}
	return g.change("remove", func() error { return g.Tree.Remove(path) }, path)
}

func (g *guardedFS) RemoveAll(path string) error {
	return g.change("remove", func() error { return g.Tree.RemoveAll(path) }, path)
}

func (g *guardedFS) Rename(from, to string) error {
	if err := g.requireFolderOf("rename", to); err != nil {
		return err
	}
	return g.change("rename", func() error { return g.Tree.Rename(from, to) }, from, to)
}

func (g *guardedFS) Chmod(path string, mode fs.FileMode) error {
	return g.change("chmod", func() error { return g.Tree.Chmod(path, mode) }, path)
}

func (g *guardedFS) Chown(path string, uid, gid int) error {
	return g.change("chown", func() error { return g.Tree.Chown(path, uid, gid) }, path)
}

func (g *guardedFS) Chtimes(path string, accessed, modified time.Time) error {
	return g.change("chtimes", func() error { return g.Tree.Chtimes(path, accessed, modified) }, path)
}

type guardedFile struct {
	afero.File
	fs *guardedFS
}

func (f *guardedFile) write(apply func() (int, error)) (n int, err error) {
	err = f.fs.change("write", func() (err error) {
		n, err = apply()
		return err
	}, f.Name())
	return n, err
}

func (f *guardedFile) Write(data []byte) (int, error) {
	return f.write(func() (int, error) { return f.File.Write(data) })
}

func (f *guardedFile) WriteAt(data []byte, offset int64) (int, error) {
	return f.write(func() (int, error) { return f.File.WriteAt(data, offset) })
}

func (f *guardedFile) WriteString(text string) (int, error) { return f.Write([]byte(text)) }

func (f *guardedFile) Truncate(size int64) error {
	return f.fs.change("truncate", func() error { return f.File.Truncate(size) }, f.Name())
}

// FreeBytes is that of a file on a [Disk].
func (f *guardedFile) FreeBytes() int64 {
	if file, measured := f.File.(interface{ FreeBytes() int64 }); measured {
		return file.FreeBytes()
	}
	return PlentyOfRoom
}

// Close stamps the file with simulated time, where afero would use the real.
func (f *guardedFile) Close() error {
	err := f.File.Close()
	now := f.fs.clock.Now()
	_ = f.fs.Tree.Chtimes(f.Name(), now, now) // The file may have been removed while open.
	return err
}
