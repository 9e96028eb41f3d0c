package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const summary = "Show a Slurm cluster; remove or maintain its nodes safely"

const overviewText = `Usage: juju slurm COMMAND [options]

Summary:
%s.

Commands:
%s
It uses the login and the current model of the juju client.
Run "juju slurm COMMAND --help" for options and examples.

Exit codes:
    0    done
    1    failed, or declined
    2    bad command line
    3    --timeout ran out
    130  interrupted`

// typedName returns a command as an operator types it, such as "juju slurm status".
func typedName(command *cobra.Command) string {
	if !command.HasParent() || command.Name() == "help" {
		return "juju slurm"
	}
	return "juju slurm " + command.Name()
}

// help follows the layout of the juju client's own.
func help(command *cobra.Command) string {
	if !command.HasParent() {
		var list strings.Builder
		for _, listed := range command.Commands() {
			if listed.IsAvailableCommand() {
				fmt.Fprintf(&list, "    %-10s %s\n", listed.Name(), listed.Short)
			}
		}
		return fmt.Sprintf(overviewText, summary, list.String())
	}
	flags := command.Flags()
	flags.AddFlagSet(command.InheritedFlags())
	return fmt.Sprintf("Usage: %s [options]%s\n\nSummary:\n%s.\n\nOptions:\n%s\nDetails:%s\n\nExamples:%s", typedName(command),
		strings.TrimPrefix(command.Use, command.Name()), command.Short, flags.FlagUsagesWrapped(80), command.Long, command.Example)
}

// helpCommand differs from cobra's own in that an unknown command is a bad command line.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help COMMAND", Short: "Show the help of a command", Hidden: true, FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(help *cobra.Command, args []string) error {
			command, _, _ := help.Root().Find(args)
			if len(args) > 0 && (command == help.Root() || command == help) {
				return usagef("there is no command %q", args[0])
			}
			return command.Help()
		},
	}
}

// The help lists the commands in the order of their use, not of the alphabet.
func init() { cobra.EnableCommandSorting = false }
