// Package importconf is `juju slurm import`, which prints a bundle for an existing cluster's configuration.
package importconf

import (
	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/charm/importer"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	return &cobra.Command{
		Use: "import SLURM.CONF", Short: "Print a bundle for an existing cluster's configuration",
		Long: `
Reads a slurm.conf, the files that it includes or names, and those beside it.
The bundle keeps the site's node names, node settings and partitions. Each
setting that is left out or changed is listed on standard error, with why and
what replaces it. It needs no Juju controller.`,
		Example: `
    juju slurm import /etc/slurm/slurm.conf >cluster.yaml`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || call.Format == view.JSON {
				return command.Usagef("import takes one slurm.conf, and prints YAML")
			}
			imported, err := importer.Import(afero.NewOsFs(), args[0])
			if err != nil {
				return err
			}
			call.Stderr.Print(imported.Notes...)
			return imported.Bundle.Write(call.Stdout)
		},
	}
}
