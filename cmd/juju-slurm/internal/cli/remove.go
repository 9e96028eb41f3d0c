package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/operation"
)

var removeCommand = command{
	name: "remove", arguments: "TARGET...", summary: "Remove compute units without losing a job",
	details: `
Shows which jobs it will wait for, and asks. It then drains the nodes, removes
each unit once its node is empty, and waits until Slurm has forgotten it.
A TARGET is a unit, a node, a hostlist or an application.

Ctrl-C and --timeout stop only the waiting. Run the command again to continue,
or with --abort to lift its drains; without targets, --abort lifts them all.`,
	examples: `
    juju slurm remove compute/3
    juju slurm remove --dry-run 'compute-[4-7]'
    juju slurm remove --count 2 compute --no-prompt --timeout 6h
    juju slurm remove --abort`,
	define: func(flags *pflag.FlagSet) runFunc {
		var options changeOptions
		options.define(flags)
		count := flags.Int("count", 0, "Remove the `N` nodes of an application that will be free soonest")
		return func(ctx context.Context, c *call) error {
			switch counted := flags.Changed("count"); {
			case counted && *count < 1:
				return usagef("--count must be at least 1")
			case counted && len(c.args) != 1:
				return usagef("--count takes one application")
			case len(c.args) == 0 && !options.abort:
				return usagef("name the units or nodes to remove")
			}
			return c.change(ctx, options, func(session operation.Session) (*operation.Outcome, error) {
				if options.abort {
					return session.AbortRemoval(ctx, c.args)
				}
				return session.Remove(ctx, c.args, *count)
			})
		}
	},
}
