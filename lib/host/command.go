package host

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// Command is one run of a program. Its arguments never pass through a shell.
type Command struct {
	Name string
	Args []string
	// Dir, if set, is the folder that the program runs in.
	Dir string
	// Env holds KEY=value pairs. The program gets these and a standard PATH, and inherits nothing
	// unless InheritEnv is set.
	Env        []string
	InheritEnv bool
	Stdin      []byte
	// Input stands in for Stdin when that is too large to hold in memory.
	Input io.Reader
	// Timeout, if not zero, ends the program and its children with [context.DeadlineExceeded].
	Timeout time.Duration
	// MayBeRemote is for a program that may lie on a file server, where even its start can hang. It
	// still ends at Timeout. If it cannot be run, that is the exit code 126 or 127, and no error.
	MayBeRemote bool
}

// Output is what a program left behind.
type Output struct {
	Stdout, Stderr []byte
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
	// Group is the process group of a program that was cut short. Processes that are stuck in the
	// kernel, as on a dead file server, cannot be killed and stay in it.
	Group int
}

// Runner runs programs.
type Runner interface {
	// Run returns an error only if the program could not be started or was cut short; in the second
	// case it may have had its effect. A missing program gives [os/exec.ErrNotFound]. An exit code
	// other than zero is not an error.
	Run(ctx context.Context, cmd Command) (Output, error)
}

// RunnerFunc is a function that serves as a [Runner].
type RunnerFunc func(ctx context.Context, cmd Command) (Output, error)

// Run calls f.
func (f RunnerFunc) Run(ctx context.Context, cmd Command) (Output, error) { return f(ctx, cmd) }

// ExitError reports a program that ran and failed.
type ExitError struct {
	Name string
	Args []string
	Output
}

// Error gives the command, and the last lines that it printed, which is where most give their cause.
func (e *ExitError) Error() string {
	const (
		mostArgs  = 60
		mostLines = 3
	)
	command := e.Name
	args := strings.Join(e.Args, " ")
	if len(args) > mostArgs {
		args = strings.ToValidUTF8(args[:mostArgs], "") + "..."
	}
	if args != "" {
		command += " " + args
	}
	text := cmp.Or(string(bytes.TrimSpace(e.Stderr)), string(bytes.TrimSpace(e.Stdout)))
	if text == "" {
		return fmt.Sprintf("%s exited with code %d", command, e.ExitCode)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return command + ": " + strings.Join(lines[max(0, len(lines)-mostLines):], " ")
}

// Run runs cmd and returns its standard output. An exit code other than zero gives an [ExitError].
func (h Host) Run(ctx context.Context, cmd Command) ([]byte, error) {
	out, err := h.Runner.Run(ctx, cmd)
	if err != nil {
		return nil, err
	}
	if out.ExitCode != 0 {
		return out.Stdout, &ExitError{Name: cmd.Name, Args: cmd.Args, Output: out}
	}
	return out.Stdout, nil
}
