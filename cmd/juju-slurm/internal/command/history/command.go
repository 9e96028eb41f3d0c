// Package history is `juju slurm history`, which shows the cluster's events.
package history

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "history [TARGET...]", Short: "Show what has happened, and why",
		Long: `
Lists drains, resumes, joins, removals, requeues, reconfigures, rollbacks, key
rotations and failovers, the oldest first. A TARGET is a unit, a node, a
hostlist, an application or a partition, and need not exist any more.`,
		Example: `
    juju slurm history compute/3 --since 2d
    juju slurm history --job 41`,
		ValidArgsFunction: call.CompleteTargets,
	}
	job := cmd.Flags().String("job", "", "Only events of the job or array with this `id`")
	since := cmd.Flags().String("since", "", "Only events within this `time`, such as 90m or 2d")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A task or a component is listed with its whole job.
		id, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(*job), "+", "_"), "_")
		number, err := strconv.ParseUint(id, 10, 31)
		if cmd.Flags().Changed("job") && (err != nil || number == 0) {
			return command.Usagef("--job is %q, not a job's id such as 41", *job)
		}
		connected, err := call.Connect(cmd.Context())
		if err != nil {
			return err
		}
		history, err := connected.History(cmd.Context(), cluster.Params{Target: strings.Join(args, ","), Job: int(number), Since: *since})
		if err != nil {
			return err
		}
		return call.Show(view.History(call.Stdout, history, connected.Now()), history)
	}
	return cmd
}
