// Package cli is the plugin's command line: its commands, its help and its exit codes.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/internal/version"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimedOut    = 3
	exitInterrupted = 130
)

// program is one run of the command line.
type program struct {
	*command.Call
	// helpErr is set if --help came with an unknown command. cobra lets a help function return no error.
	helpErr error
}

// Run runs the plugin and returns its exit code. The end of ctx is the operator's Ctrl-C.
func Run(ctx context.Context, args []string, env command.Environment) int {
	p := &program{Call: command.NewCall(env)}
	// Closing waits for the Juju controller, so it comes after all output.
	defer p.Close()
	root := p.rootCommand()
	// cobra would take nil to mean the arguments of the process.
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	p.Progress.Clear()
	code := p.report(ctx, cmd, cmp.Or(err, p.helpErr))
	p.Stderr.Print(p.Epilogue...)
	return code
}

// report prints a command's error, if it has one, and returns the exit code.
func (p *program) report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if _, isUsage := errors.AsType[command.UsageError](err); isUsage {
		p.Stderr.Error(fmt.Errorf("%w; see `%s --help`", err, p.typedName(cmd)))
		return exitUsage
	}
	if ctx.Err() != nil {
		if p.Stderr.Terminal {
			p.Stderr.Print("") // The juju client has died of the same signal, and the shell has prompted.
		}
		p.Stderr.Error(errors.New("interrupted"))
		return exitInterrupted
	}
	p.Stderr.Error(err)
	if errors.Is(err, cluster.ErrTimeout) {
		return exitTimedOut
	}
	return exitFailed
}

func (p *program) rootCommand() *cobra.Command {
	var description, showVersion bool
	root := &cobra.Command{
		Use: "juju-slurm", Short: summary, SilenceErrors: true, SilenceUsage: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return command.Usagef("there is no command %q", args[0])
			}
			return nil
		},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if isOverview(cmd) {
				return nil // The overview only prints help.
			}
			return p.ReadFormat()
		},
		RunE: func(root *cobra.Command, _ []string) error {
			switch {
			case showVersion:
				p.Stdout.Print(version.String())
			case description:
				p.Stdout.Print(summary)
			default:
				return root.Help()
			}
			return nil
		},
	}
	// The juju client asks each plugin for this, to list it in its own help.
	root.Flags().BoolVar(&description, "description", false, "Say in one line what the plugin does")
	root.Flags().BoolVar(&showVersion, "version", false, "Print the version")
	// An unknown command is reported as such, and not for the flags that follow it.
	root.Flags().SetInterspersed(false)
	p.DefineSharedFlags(root)
	root.AddCommand(commands(p.Call)...)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return command.UsageError{Err: err} })
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		p.helpErr = cmd.ValidateArgs(cmd.Flags().Args())
		if p.helpErr == nil {
			p.Stdout.Print(p.help(cmd))
		}
	})
	root.SetHelpCommand(helpCommand())
	return root
}
