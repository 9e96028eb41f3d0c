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
	"syscall"
	"time"
)

const (
	standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// pipeGrace bounds the wait for output that a surviving child holds open.
	pipeGrace = 2 * time.Second
)

type processRunner struct{}

func (processRunner) Run(ctx context.Context, cmd Command) (Output, error) {
	if cmd.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmd.Timeout)
		defer cancel()
	}
	process := exec.CommandContext(ctx, locate(cmd.Name), cmd.Args...)
	process.Env = []string{"PATH=" + standardPath}
	if cmd.InheritEnv {
		process.Env = append(process.Env, os.Environ()...)
	}
	process.Env = append(process.Env, cmd.Env...)
	if cmd.Stdin != nil {
		process.Stdin = bytes.NewReader(cmd.Stdin)
	}
	var stdout, stderr bytes.Buffer
	process.Stdout, process.Stderr = &stdout, &stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = pipeGrace

	err := process.Run()
	out := Output{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: process.ProcessState.ExitCode()}
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return out, nil
	case ctx.Err() != nil:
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
