package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

var planCommand = command{
	name: "plan", summary: "Show the controller's next pass, as a diff",
	details: `
Lists the commands that the controller would give Slurm (>), what it would add
to slurm.conf (+), remove (-) or change (~), and what holds it back. It changes
nothing. JSON and YAML give the plan action's whole report.`,
	examples: `
    juju slurm plan
    juju slurm plan --format=yaml`,
	define: func(*pflag.FlagSet) runFunc { return showPlan },
}

func showPlan(ctx context.Context, c *call) error {
	if len(c.args) > 0 {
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
