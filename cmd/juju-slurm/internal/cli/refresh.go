package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/operation"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/release"
)

func (c *call) refreshCommand() *cobra.Command {
	command := &cobra.Command{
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
	var options changeOptions
	options.defineWithoutAbort(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usagef("name the folder of one release")
		}
		folder, err := release.Open(args[0])
		if err != nil {
			return err
		}
		return c.change(command.Context(), options, func(session operation.Session) (*operation.Outcome, error) {
			return session.Refresh(command.Context(), folder)
		})
	}
	return command
}
