// Package importconf is `juju slurm import`, which prints a bundle for an existing cluster's configuration.
package importconf

import (
	"io"
	"slices"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/charm/importer"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	return &cobra.Command{
		Use: "import [SLURM.CONF] [DUMP]", Short: "Print a bundle for an existing cluster's configuration",
		Long: `
Reads a slurm.conf, the files that it includes or names, and those beside it.
The bundle keeps the site's node names, node settings and partitions. With the
file that "sacctmgr dump" writes, it keeps the site's accounts, users and limits
too. That file alone gives only the option accounts. Each setting that is left
out or changed is listed on standard error, with why and what replaces it. It
needs no Juju controller.`,
		Example: `
    juju slurm import /etc/slurm/slurm.conf orion.cfg >cluster.yaml
    juju slurm import orion.cfg >accounts.yaml`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 || call.Format == view.JSON {
				return command.Usagef("import takes a slurm.conf, the output of sacctmgr dump, or both, and prints YAML")
			}
			return run(call, afero.NewOsFs(), args)
		},
	}
}

// run tells the files apart by their text, so they may come in any order.
func run(call *command.Call, disk afero.Fs, files []string) error {
	startsWithDump := importer.IsDump(disk, files[0])
	if startsWithDump && len(files) == 1 {
		return printAccounts(call, disk, files[0])
	}
	if startsWithDump && importer.IsDump(disk, files[1]) {
		return command.Usagef("both files are dumps; import takes the dump of one cluster")
	}
	if startsWithDump {
		slices.Reverse(files)
	}
	dump := ""
	if len(files) == 2 {
		dump = files[1]
	}
	imported, err := importer.ImportWithAccounts(disk, files[0], dump)
	if err != nil {
		return err
	}
	call.Stderr.Print(imported.Notes...)
	return imported.Bundle.Write(call.Stdout)
}

func printAccounts(call *command.Call, disk afero.Fs, dump string) error {
	option, notes, err := importer.ImportAccounts(disk, dump)
	if err != nil {
		return err
	}
	call.Stderr.Print(notes...)
	_, err = io.WriteString(call.Stdout, option)
	return err
}
