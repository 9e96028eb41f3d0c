package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

func (c *call) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print a bundle that rebuilds the cluster",
		Long: `
The bundle has the controller and every application that is related to it, with
their options and machines. What set-node-config has set becomes part of
node-config. Local charms are looked for in ./dist. Jobs, drains and accounting
records are no part of it. Passwords are left out, and named.`,
		Example: `
    juju slurm export >cluster.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 || c.format == view.JSON {
				return usagef("export takes no arguments, and prints YAML")
			}
			connected, err := c.connect(command.Context())
			if err != nil {
				return err
			}
			exported, notes, err := connected.Export(command.Context())
			if err != nil {
				return err
			}
			c.Stderr.Print(notes...)
			return exported.Write(c.Stdout)
		},
	}
}
