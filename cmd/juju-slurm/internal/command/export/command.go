// Package export is `juju slurm export`, which prints a bundle that rebuilds a cluster.
package export

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print a bundle that rebuilds the cluster",
		Long: `
The bundle has the controller and every application that is related to it, with
their options and machines. What set-node-config has set becomes part of
node-config, and accounts that were made by hand become part of accounts. Local
charms are looked for in ./dist. Jobs, drains and usage are no part of it.
Passwords are left out, and named.`,
		Example: `
    juju slurm export >cluster.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || call.Format == view.JSON {
				return command.Usagef("export takes no arguments, and prints YAML")
			}
			connected, err := call.Connect(cmd.Context())
			if err != nil {
				return err
			}
			exported, notes, err := export(cmd.Context(), connected)
			if err != nil {
				return err
			}
			for _, note := range notes {
				call.Stderr.Say(note)
			}
			return exported.Write(call.Stdout)
		},
	}
}
