package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// pipeGrace bounds the wait for output that a surviving child holds open.
	pipeGrace = 2 * time.Second
	// killGrace bounds the wait for a program that does not die when it is killed.
	killGrace = pipeGrace + time.Second
)

type processRunner struct{}

func (processRunner) Run(ctx context.Context, cmd Command) (Output, error) {
	if cmd.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmd.Timeout)
		defer cancel()
	}
	type ending struct {
		out Output
		err error
	}
	var group atomic.Int64
	ended := make(chan ending, 1)
	go func() {
		out, err := runProcess(ctx, cmd, &group)
		ended <- ending{out, err}
	}()
	select {
	case end := <-ended:
		return end.out, end.err
	case <-ctx.Done():
	}
	select {
	case end := <-ended:
		return end.out, end.err
	case <-time.After(killGrace):
		return Output{ExitCode: -1, Group: int(group.Load())}, fmt.Errorf("%s did not finish: %w", cmd.Name, ctx.Err())
	}
}

func runProcess(ctx context.Context, cmd Command, group *atomic.Int64) (Output, error) {
	program := cmd.Name
	if cmd.MayBeRemote {
		// A child that hangs before its exec cannot be named or killed from here, and holds our locks. So
		// start it through nice, a local program, which with -n 0 changes nothing.
		cmd.Args = append([]string{"-n", "0", "--", cmd.Name}, cmd.Args...)
		program = "nice"
	}
	process := exec.CommandContext(ctx, locate(program), cmd.Args...)
	process.Dir = cmd.Dir
	process.Env = []string{"PATH=" + standardPath}
	if cmd.InheritEnv {
		process.Env = append(process.Env, os.Environ()...)
	}
	process.Env = append(process.Env, cmd.Env...)
	process.Stdin = cmd.Input
	if cmd.Stdin != nil {
		process.Stdin = bytes.NewReader(cmd.Stdin)
	}
	var stdout, stderr bytes.Buffer
	process.Stdout = &stdout
	process.Stderr = &stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = pipeGrace

	err := process.Start()
	if err == nil {
		group.Store(int64(process.Process.Pid))
		err = process.Wait()
	}
	out := Output{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: process.ProcessState.ExitCode()}
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return out, nil
	case ctx.Err() != nil:
		out.Group = int(group.Load())
		return out, fmt.Errorf("%s did not finish: %w", cmd.Name, ctx.Err())
	case process.ProcessState != nil:
		return out, nil
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound):
		err = exec.ErrNotFound
	}
	return out, fmt.Errorf("cannot run %s: %w", cmd.Name, err)
}

// locate falls back on the standard PATH, since daemons start programs with none.
func locate(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	if !strings.Contains(name, "/") {
		for _, dir := range filepath.SplitList(standardPath) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path
			}
		}
	}
	return name
}
