package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Output runs cmd and returns its standard output. The error of a failed command quotes what it
// printed, and wraps an [exec.ExitError].
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%w: %s", err, Tail(stdout.String()+stderr.String(), 20))
	}
	return stdout.String(), nil
}

// Tail returns the last n lines of text.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// hostCommand prepares a command that takes its children with it when ctx ends.
func hostCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func run(ctx context.Context, name string, args ...string) error {
	if _, err := Output(hostCommand(ctx, name, args...)); err != nil {
		return fmt.Errorf("cannot run %s: %w", name, err)
	}
	return nil
}

var errLocked = errors.New("another process holds the lock")

// tryLock takes a lock that lasts until every copy of the returned file is closed.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, errLocked
	}
	return file, nil
}

func waitLock(ctx context.Context, path string) (lock *os.File, err error) {
	waitErr := Retry(ctx, within(time.Hour), func() error {
		lock, err = tryLock(path)
		if errors.Is(err, errLocked) {
			return err
		}
		return nil
	})
	if waitErr != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, waitErr)
	}
	return lock, err
}

func requireRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("cannot use the lab: it needs root, so run it with sudo")
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
