// Package remove is `juju slurm remove`, which drains nodes and removes their units.
package remove

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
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
		ValidArgsFunction: call.CompleteTargets,
	}
	flags := cmd.Flags()
	var options command.ChangeOptions
	options.Define(flags)
	options.DefineAbort(flags)
	count := flags.Int("count", 0, "Remove the `N` nodes of an application that will be free soonest")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		switch counted := flags.Changed("count"); {
		case counted && *count < 1:
			return command.Usagef("--count must be at least 1")
		case counted && len(args) != 1:
			return command.Usagef("--count takes one application")
		case len(args) == 0 && !options.Abort:
			return command.Usagef("name the units or nodes to remove")
		}
		return call.Change(ctx, options, func(session engine.Session) (engine.Result, error) {
			if options.Abort {
				return abort(ctx, session, args)
			}
			return remove(ctx, session, args, *count)
		})
	}
	return cmd
}
