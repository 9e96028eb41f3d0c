package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
)

const summary = "Show a Slurm cluster; remove or maintain its nodes safely"

const overviewText = `Usage: %[1]s COMMAND [options]

Summary:
%[2]s.

Commands:
%[3]s
It uses the login and the current model of the juju client.
Run "%[1]s COMMAND --help" for options and examples.

Exit codes:
    0    done
    1    failed, or declined
    2    bad command line
    3    --timeout ran out
    130  interrupted`

func isOverview(cmd *cobra.Command) bool { return !cmd.HasParent() || cmd.Name() == "help" }

// typedName returns a command as the operator types it, such as "juju slurm status".
func (p *program) typedName(cmd *cobra.Command) string {
	if isOverview(cmd) {
		return p.Name
	}
	return p.Name + " " + cmd.Name()
}

// help follows the layout of the juju client's own.
func (p *program) help(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		var list strings.Builder
		for _, listed := range cmd.Commands() {
			if listed.IsAvailableCommand() {
				fmt.Fprintf(&list, "    %-10s %s\n", listed.Name(), listed.Short)
			}
		}
		return fmt.Sprintf(overviewText, p.Name, summary, list.String())
	}
	flags := cmd.Flags()
	flags.AddFlagSet(cmd.InheritedFlags())
	return fmt.Sprintf("Usage: %s [options]%s\n\nSummary:\n%s.\n\nOptions:\n%s\nDetails:%s\n\nExamples:%s", p.typedName(cmd),
		strings.TrimPrefix(cmd.Use, cmd.Name()), cmd.Short, flags.FlagUsagesWrapped(80), cmd.Long,
		strings.ReplaceAll(cmd.Example, "juju slurm", p.Name))
}

// helpCommand differs from cobra's own in that an unknown command is a bad command line.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help COMMAND", Short: "Show the help of a command", Hidden: true, FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(help *cobra.Command, args []string) error {
			cmd, _, _ := help.Root().Find(args)
			if len(args) > 0 && (cmd == help.Root() || cmd == help) {
				return command.Usagef("there is no command %q", args[0])
			}
			return cmd.Help()
		},
	}
}

// The help lists the commands in the order of their use, not of the alphabet.
func init() { cobra.EnableCommandSorting = false }
