package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

func (c *call) planCommand() *cobra.Command {
	return &cobra.Command{
		Use: "plan", Short: "Show the controller's next pass, as a diff",
		Long: `
Lists each step that the controller would take, with its reason (>), what it
would add to slurm.conf (+), remove (-) or change (~), and what holds it back.
It changes nothing. JSON and YAML give the plan action's whole report.`,
		Example: `
    juju slurm plan
    juju slurm plan --format=yaml`,
		RunE: func(command *cobra.Command, args []string) error { return c.showPlan(command.Context(), args) },
	}
}

func (c *call) showPlan(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return usagef("plan takes no arguments")
	}
	connected, err := c.connect(ctx)
	if err != nil {
		return err
	}
	snapshot, err := connected.Observe(ctx, nil)
	switch {
	case err != nil:
		return err
	case c.format != view.Tabular:
		return view.Encode(c.Stdout, c.format, snapshot.Plan)
	}
	c.Stdout.Print(view.Plan(c.Stdout, snapshot, connected.Now())...)
	return nil
}
