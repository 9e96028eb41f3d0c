package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/operation"
)

func (c *call) removeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "remove TARGET...", Short: "Remove compute units without losing a job",
		Long: `
Shows which jobs it will wait for, and asks. It then drains the nodes, removes
each unit once its node is empty, and waits until Slurm has forgotten it.
A TARGET is a unit, a node, a hostlist or an application.

Ctrl-C and --timeout stop only the waiting. Run the command again to continue,
or with --abort to lift its drains; without targets, --abort lifts them all.`,
		Example: `
    juju slurm remove compute/3
    juju slurm remove --dry-run 'compute-[4-7]'
    juju slurm remove --count 2 compute --no-prompt --timeout 6h
    juju slurm remove --abort`,
		ValidArgsFunction: c.completeTargets,
	}
	flags := command.Flags()
	var options changeOptions
	options.define(flags)
	count := flags.Int("count", 0, "Remove the `N` nodes of an application that will be free soonest")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		switch counted := flags.Changed("count"); {
		case counted && *count < 1:
			return usagef("--count must be at least 1")
		case counted && len(args) != 1:
			return usagef("--count takes one application")
		case len(args) == 0 && !options.abort:
			return usagef("name the units or nodes to remove")
		}
		return c.change(ctx, options, func(session operation.Session) (*operation.Outcome, error) {
			if options.abort {
				return session.AbortRemoval(ctx, args)
			}
			return session.Remove(ctx, args, *count)
		})
	}
	return command
}
