// Package status is `juju slurm status`, which shows partitions and nodes.
package status

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [TARGET...]", Short: "Show partitions and nodes",
		Long: `
What needs attention comes first: blocked removals, stranded jobs, and states
that were set aside. Like nodes share a line. A reason starts with whose it is:
muster, slurm or operator. A TARGET is a unit, a node, a hostlist or an
application, and limits the nodes that are listed. A user with read access gets
what Juju's own status holds.`,
		Example: `
    juju slurm status
    juju slurm status --watch
    juju slurm status --all 'compute-[1-8]'
    juju slurm status -m hpc --format=json`,
		ValidArgsFunction: call.CompleteTargets,
	}
	flags := cmd.Flags()
	watch := flags.Bool("watch", false, "Look again every 5 seconds, until Ctrl-C")
	all := flags.Bool("all", false, "Shorten nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		connected, err := call.Connect(cmd.Context())
		if err != nil {
			return err
		}
		s := &status{Call: call, cluster: connected, targets: args, watch: *watch, all: *all}
		return s.run(cmd.Context())
	}
	return cmd
}
