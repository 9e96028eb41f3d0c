// Package plan is `juju slurm plan`, which shows the controller's next pass.
package plan

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	return &cobra.Command{
		Use: "plan", Short: "Show the controller's next pass, as a diff",
		Long: `
Lists each step that the controller would take, with its reason (>), what it
would add to slurm.conf (+), remove (-) or change (~), and what holds it back.
It changes nothing. JSON and YAML give the plan action's whole report.`,
		Example: `
    juju slurm plan
    juju slurm plan --format=yaml`,
		RunE: func(cmd *cobra.Command, args []string) error { return show(cmd.Context(), call, args) },
	}
}

func show(ctx context.Context, call *command.Call, args []string) error {
	if len(args) > 0 {
		return command.Usagef("plan takes no arguments")
	}
	connected, err := call.Connect(ctx)
	if err != nil {
		return err
	}
	snapshot, err := connected.Observe(ctx, nil)
	if err != nil {
		return err
	}
	return call.Show(view.Plan(call.Stdout, snapshot, connected.Now()), snapshot.Plan)
}
