// Package refresh is `juju slurm refresh`, which takes the charms to a later release of Muster.
package refresh

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/release"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "refresh FOLDER", Short: "Take the charms to a later release of Muster",
		Long: `
Refreshes every Muster application in the model from a folder that make release
or make pack has written: the controller first, then slurmdbd, the compute, the
login and the REST applications. It checks SHA256SUMS if there is one, and
refuses to go back to an earlier release. Jobs and drains stay.

Run it again to continue a refresh that has stopped.`,
		Example: `
    juju slurm refresh ./dist --dry-run
    juju slurm refresh ./dist`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	var options command.ChangeOptions
	options.Define(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return command.Usagef("name the folder of one release")
		}
		folder, err := release.Open(args[0])
		if err != nil {
			return err
		}
		return call.Change(cmd.Context(), options, func(session engine.Session) (engine.Result, error) {
			return run(cmd.Context(), session, folder)
		})
	}
	return cmd
}
