package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/accounts"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/autoscale"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/completion"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/export"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/history"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/importconf"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/plan"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/refresh"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/remove"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/roll"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/status"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/upgrade"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/usage"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command/why"
)

// commands returns every command, in the order in which the help lists them.
func commands(call *command.Call) []*cobra.Command {
	return []*cobra.Command{
		status.Command(call),
		plan.Command(call),
		history.Command(call),
		why.Command(call),
		accounts.Command(call),
		usage.Command(call),
		remove.Command(call),
		roll.Command(call),
		refresh.Command(call),
		upgrade.Command(call),
		autoscale.Command(call),
		export.Command(call),
		importconf.Command(call),
		completion.Command(call),
	}
}
