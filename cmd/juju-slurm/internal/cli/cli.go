// Package cli is the plugin's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/host"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimedOut    = 3
	exitInterrupted = 130
)

// Environment is all that the plugin gets from outside.
type Environment struct {
	Stdin          io.Reader
	Stdout, Stderr view.Screen
	Clock          host.Clock
	// Connect opens a model by the name that -m gave, or the current one for "".
	Connect func(ctx context.Context, model string) (cluster.Model, error)
}

// command is one of the plugin's commands.
type command struct {
	name, arguments, summary string
	details, examples        string
	// define adds the command's own options, and returns what to run once they are parsed.
	define func(flags *pflag.FlagSet) runFunc
}

type runFunc func(ctx context.Context, call *call) error

func commands() []command { return []command{statusCommand, planCommand, removeCommand, rollCommand} }

// usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run runs the plugin and returns its exit code. The end of ctx is the operator's Ctrl-C.
func Run(ctx context.Context, args []string, env Environment) int {
	c := &call{Environment: env, progress: &view.Progress{Screen: env.Stderr, Now: env.Clock.Now}}
	err := c.dispatch(ctx, args)
	c.progress.Clear()
	code := exitFailed
	switch _, usage := errors.AsType[usageError](err); {
	case err == nil:
		code = 0
	case usage:
		code, err = exitUsage, fmt.Errorf("%w; see `%s --help`", err, strings.TrimSpace("juju slurm "+c.name))
	case ctx.Err() != nil:
		if code, err = exitInterrupted, errors.New("interrupted"); env.Stderr.Terminal {
			env.Stderr.Print("") // The juju client has died of the same signal, and the shell has prompted.
		}
	case errors.Is(err, cluster.ErrTimeout):
		code = exitTimedOut
	}
	if err != nil {
		env.Stderr.Error(err)
	}
	env.Stderr.Print(c.epilogue...)
	// Closing waits for the controller, so it comes after the last word.
	if c.model != nil {
		_ = c.model.Close()
	}
	return code
}

func (c *call) dispatch(ctx context.Context, args []string) error {
	// The options that all commands share may come before the command's name.
	leading := c.flags()
	leading.SetInterspersed(false)
	description := leading.Bool("description", false, "")
	if err := leading.Parse(args); err != nil {
		return usageError{err}
	}
	shared, args := args[:len(args)-leading.NArg()], leading.Args()
	if len(args) > 0 && args[0] == "help" {
		c.help, args = true, args[1:]
	}
	switch {
	case *description:
		c.Stdout.Print(summary)
		return nil
	case len(args) == 0:
		c.Stdout.Print(overview())
		return nil
	}
	i := slices.IndexFunc(commands(), func(cmd command) bool { return cmd.name == args[0] })
	if i < 0 {
		return usagef("there is no command %q", args[0])
	}
	cmd, help := commands()[i], c.help
	c.name = cmd.name
	flags := c.flags()
	run := cmd.define(flags)
	if err := flags.Parse(slices.Concat(shared, args[1:])); err != nil {
		return usageError{err}
	}
	if help || c.help {
		c.Stdout.Print(cmd.help(flags))
		return nil
	}
	c.args, c.format = flags.Args(), view.Format(strings.ToLower(string(c.format)))
	if !slices.Contains([]view.Format{view.Tabular, view.JSON, view.YAML}, c.format) {
		return usagef("--format is %q, not tabular, json or yaml", c.format)
	}
	return run(ctx, c)
}
