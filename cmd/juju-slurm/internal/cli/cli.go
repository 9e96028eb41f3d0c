// Package cli is the plugin's command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/version"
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
	// Name is how the operator starts the plugin, such as "juju slurm". Help and hints use it.
	Name           string
	Stdin          io.Reader
	Stdout, Stderr view.Screen
	Clock          host.Clock
	// Connect opens a model by the name that -m gave, or the current one for "".
	Connect func(ctx context.Context, model string) (cluster.Model, error)
}

// usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run runs the plugin and returns its exit code. The end of ctx is the operator's Ctrl-C.
func Run(ctx context.Context, args []string, env Environment) int {
	c := &call{Environment: env, progress: &view.Progress{Screen: env.Stderr, Now: env.Clock.Now}}
	root := c.rootCommand()
	// cobra would take nil to mean the arguments of the process.
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, c.helpErr)
	c.progress.Clear()
	code := exitFailed
	switch _, usage := errors.AsType[usageError](err); {
	case err == nil:
		code = 0
	case usage:
		code, err = exitUsage, fmt.Errorf("%w; see `%s --help`", err, c.typedName(command))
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

func (c *call) rootCommand() *cobra.Command {
	var description, showVersion bool
	root := &cobra.Command{
		Use: "juju-slurm", Short: summary, SilenceErrors: true, SilenceUsage: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("there is no command %q", args[0])
			}
			return nil
		},
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if isOverview(command) {
				return nil // It only prints help.
			}
			if c.format = view.Format(strings.ToLower(*c.typedFormat)); !slices.Contains(formats, string(c.format)) {
				return usagef("--format is %q, not tabular, json or yaml", c.format)
			}
			return nil
		},
		RunE: func(root *cobra.Command, _ []string) error {
			if showVersion {
				c.Stdout.Print(version.String())
				return nil
			} else if !description {
				return root.Help()
			}
			c.Stdout.Print(summary)
			return nil
		},
	}
	// The juju client asks each plugin for this, to list it in its own help.
	root.Flags().BoolVar(&description, "description", false, "Say in one line what the plugin does")
	root.Flags().BoolVar(&showVersion, "version", false, "Print the version")
	// What follows an unknown command is not for the root to complain of.
	root.Flags().SetInterspersed(false)
	c.defineSharedFlags(root)
	root.AddCommand(c.statusCommand(), c.planCommand(), c.historyCommand(), c.removeCommand(), c.rollCommand())
	root.AddCommand(c.refreshCommand(), c.upgradeCommand(), c.autoscaleCommand())
	root.AddCommand(c.exportCommand(), c.importCommand(), c.completionCommand())
	root.SetOut(c.Stdout)
	root.SetErr(c.Stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.SetHelpFunc(func(command *cobra.Command, _ []string) {
		if c.helpErr = command.ValidateArgs(command.Flags().Args()); c.helpErr == nil {
			c.Stdout.Print(c.help(command))
		}
	})
	root.SetHelpCommand(helpCommand())
	return root
}
