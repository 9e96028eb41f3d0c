package host_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster-hpc/muster/lib/host"
)

func shell(script string) host.Command { return host.Command{Name: "sh", Args: []string{"-c", script}} }

func TestWriteFileWritesOnlyOnChange(t *testing.T) {
	machine := host.Local()
	path := filepath.Join(t.TempDir(), "new", "file")
	for _, step := range []struct {
		data    string
		mode    fs.FileMode
		changed bool
	}{{"a", 0, true}, {"a", 0o644, false}, {"b", 0o644, true}, {"b", 0o600, true}, {"", 0o600, true}, {"", 0o600, false}} {
		changed, err := machine.WriteFile(host.File{Path: path, Data: []byte(step.data), Mode: step.mode})
		require.NoError(t, err)
		assert.Equal(t, step.changed, changed, "%+v", step)
		data, err := machine.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, step.data, string(data))
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)

	for _, want := range []bool{true, false} {
		removed, err := machine.RemoveFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, removed)
	}
}

// spyFS lets a test take the place of Chown and Rename.
type spyFS struct {
	afero.Fs
	owners    []host.Owner
	renameErr error
}

func (s *spyFS) Chown(_ string, uid, gid int) error {
	s.owners = append(s.owners, host.Owner{UID: uid, GID: gid})
	return nil
}

func (s *spyFS) Rename(from, to string) error {
	if s.renameErr != nil {
		return s.renameErr
	}
	return s.Fs.Rename(from, to)
}

func TestWriteFileMendsTheOwner(t *testing.T) {
	files := &spyFS{Fs: afero.NewOsFs()}
	own := host.Owner{UID: os.Getuid(), GID: os.Getgid()}
	other := host.Owner{UID: os.Getuid() + 1, GID: 7}
	path := filepath.Join(t.TempDir(), "file")
	for _, owner := range []host.Owner{own, own, other} {
		_, err := host.Host{FS: files}.WriteFile(host.File{Path: path, Owner: &owner})
		require.NoError(t, err)
	}
	assert.Equal(t, []host.Owner{own, other}, files.owners)
}

func TestFailedWriteLeavesTheOldContent(t *testing.T) {
	files := &spyFS{Fs: afero.NewMemMapFs(), renameErr: errors.New("disk full")}
	require.NoError(t, afero.WriteFile(files, "/etc/conf", []byte("old"), 0o644))
	_, err := host.Host{FS: files}.WriteFile(host.File{Path: "/etc/conf", Data: []byte("new")})
	assert.EqualError(t, err, "cannot write /etc/conf: disk full")
	data, _ := afero.ReadFile(files, "/etc/conf")
	assert.Equal(t, "old", string(data))
}

// pausingFS runs something else just before its first rename.
type pausingFS struct {
	afero.Fs
	meanwhile func()
}

func (f pausingFS) Rename(from, to string) error {
	f.meanwhile()
	return f.Fs.Rename(from, to)
}

func TestPausedWriterDoesNotOverwriteALaterOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "conf")
	paused := host.Host{FS: pausingFS{afero.NewOsFs(), func() {
		_, err := host.Local().WriteFile(host.File{Path: path, Data: []byte("later")})
		require.NoError(t, err)
	}}}
	_, err := paused.WriteFile(host.File{Path: path, Data: []byte("earlier")})
	assert.Error(t, err)
	data, _ := os.ReadFile(path)
	assert.Equal(t, "later", string(data))
	left, _ := os.ReadDir(filepath.Dir(path))
	assert.Len(t, left, 1)
}

func TestWriteFileFollowsNoLinkLeftInItsWay(t *testing.T) {
	dir := t.TempDir()
	other := filepath.Join(dir, "other")
	require.NoError(t, os.WriteFile(other, []byte("kept"), 0o600))
	require.NoError(t, os.Symlink(other, filepath.Join(dir, ".key.new")))
	_, err := host.Local().WriteFile(host.File{Path: filepath.Join(dir, "key"), Data: []byte("secret")})
	require.NoError(t, err)
	data, _ := os.ReadFile(other)
	assert.Equal(t, "kept", string(data))
}

func TestArgumentsAndInputArriveAsTheyAre(t *testing.T) {
	out, err := host.Local().Run(t.Context(), host.Command{
		Name: "sh", Args: []string{"-c", `printf '%s|' "$@"; cat`, "sh", "$HOME; a b", ""}, Stdin: []byte("input"),
	})
	require.NoError(t, err)
	assert.Equal(t, "$HOME; a b||input", string(out))
}

func TestEnvironmentIsInheritedOnlyOnRequest(t *testing.T) {
	t.Setenv("OUTER", "1")
	cmd := shell(`echo "$OUTER,$INNER"`)
	cmd.Env = []string{"INNER=2"}
	for inherit, want := range map[bool]string{false: ",2\n", true: "1,2\n"} {
		cmd.InheritEnv = inherit
		out, err := host.Local().Run(t.Context(), cmd)
		require.NoError(t, err)
		assert.Equal(t, want, string(out))
	}
}

func TestProgramIsFoundWithoutAPath(t *testing.T) {
	t.Setenv("PATH", "")
	_, err := host.Local().Run(t.Context(), shell("true"))
	assert.NoError(t, err)
}

func TestFailuresNameTheirCause(t *testing.T) {
	for script, want := range map[string]string{
		"echo out; seq 4 >&2; exit 3":        "sh -c echo out; seq 4 >&2; exit 3: 2 3 4",
		"echo out; exit 3":                   "sh -c echo out; exit 3: out",
		"exit 3":                             "sh -c exit 3 exited with code 3",
		"kill -KILL $$":                      "sh -c kill -KILL $$ exited with code -1",
		"exit 3 #" + strings.Repeat("é", 40): "sh -c exit 3 #" + strings.Repeat("é", 24) + "... exited with code 3",
	} {
		_, err := host.Local().Run(t.Context(), shell(script))
		assert.EqualError(t, err, want)
		assert.ErrorAs(t, err, new(*host.ExitError))
	}
	for _, name := range []string{"no-such-program", filepath.Join(t.TempDir(), "absent")} {
		_, err := host.Local().Run(t.Context(), host.Command{Name: name})
		assert.ErrorIs(t, err, exec.ErrNotFound)
	}
}

func TestTimeoutEndsTheProgram(t *testing.T) {
	_, err := host.Local().Run(t.Context(), host.Command{Name: "sleep", Args: []string{"600"}, Timeout: time.Millisecond})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestProgramThatWasCutShortNamesItsProcessGroup(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	pid := make(chan []byte, 1)
	go func() {
		text, _ := os.ReadFile(pipe)
		pid <- text
		cancel()
	}()
	out, err := host.Local().Runner.Run(ctx, host.Command{Name: "sh", Args: []string{"-c", `printf $$ >"$0"; exec sleep 600`, pipe}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, string(<-pid), strconv.Itoa(out.Group))

	out, err = host.Local().Runner.Run(t.Context(), shell("exit 1"))
	require.NoError(t, err)
	assert.Zero(t, out.Group)
}

func TestProgramThatHangsAsItStartsIsEnded(t *testing.T) {
	program := filepath.Join(t.TempDir(), "check")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\nexit 3\n"), 0o700))
	check := host.Command{Name: program, MayBeRemote: true}
	// A lease makes every other open of the file wait, as a dead file server does.
	file, err := os.Open(program)
	require.NoError(t, err)
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	require.NoError(t, err)
	opened := make(chan os.Signal, 1)
	signal.Notify(opened, syscall.SIGIO)
	defer signal.Stop(opened)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-opened
		cancel()
	}()

	out, err := host.Local().Runner.Run(ctx, check)
	require.ErrorIs(t, err, context.Canceled)
	require.NotZero(t, out.Group)
	assert.ErrorIs(t, syscall.Kill(-out.Group, 0), syscall.ESRCH)

	require.NoError(t, file.Close())
	out, err = host.Local().Runner.Run(t.Context(), check)
	require.NoError(t, err)
	assert.Equal(t, 3, out.ExitCode)
	out, err = host.Local().Runner.Run(t.Context(), host.Command{Name: "no-such-check", MayBeRemote: true})
	require.NoError(t, err)
	assert.Equal(t, 127, out.ExitCode)
}

func TestCancellingEndsTheChildrenToo(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := host.Local().Run(ctx, host.Command{Name: "sh", Args: []string{"-c", `sleep 600 >"$0" & wait`, pipe}})
		ended <- err
	}()
	// The pipe opens once the child has started, and ends once the child has.
	child, err := os.Open(pipe)
	require.NoError(t, err)
	defer child.Close()
	cancel()
	assert.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, child.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = child.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	assert.NoError(t, host.Local().Clock.Sleep(ctx, time.Millisecond))
	cancel()
	assert.ErrorIs(t, host.Local().Clock.Sleep(ctx, time.Hour), context.Canceled)
}
