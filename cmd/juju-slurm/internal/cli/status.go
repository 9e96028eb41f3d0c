package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

const watchInterval = 5 * time.Second

var statusCommand = command{
	name: "status", arguments: "[TARGET...]", summary: "Show partitions and nodes",
	details: `
What needs attention comes first: blocked removals, stranded jobs, and states
that were set aside. Like nodes share a line. A reason starts with whose it is:
muster, slurm or operator. A TARGET is a unit, a node, a hostlist or an
application, and limits the nodes that are listed.`,
	examples: `
    juju slurm status
    juju slurm status --watch
    juju slurm status --all 'compute-[1-8]'
    juju slurm status -m hpc --format=json`,
	define: func(flags *pflag.FlagSet) runFunc {
		watch := flags.Bool("watch", false, "Look again every 5 seconds, until Ctrl-C")
		all := flags.Bool("all", false, "Shorten nothing")
		return func(ctx context.Context, c *call) error {
			connected, err := c.connect(ctx)
			if err != nil {
				return err
			}
			status, err := c.readStatus(ctx, connected, *all)
			switch {
			case err != nil:
				return err
			case *watch:
				return c.watchStatus(ctx, connected, status)
			case c.format != view.Tabular:
				return view.Encode(c.Stdout, c.format, status.Document())
			}
			c.Stdout.Print(status.Lines(c.Stdout)...)
			return nil
		}
	},
}

// readStatus returns the status, along with an error if a target is unknown.
func (c *call) readStatus(ctx context.Context, connected *cluster.Cluster, all bool) (view.Status, error) {
	snapshot, err := connected.Observe(ctx, nil)
	if err != nil {
		return view.Status{}, err
	}
	status := view.Status{Snapshot: snapshot, Nodes: snapshot.Nodes, Now: connected.Now(), All: all}
	if len(c.args) == 0 {
		return status, nil
	}
	selection, err := snapshot.Select(c.args)
	if status.Nodes = selection.Nodes; err == nil {
		err = snapshot.UnknownError(selection.Unknown)
	}
	return status, err
}

// watchStatus outlasts a controller that cannot answer, and targets that leave the cluster.
func (c *call) watchStatus(ctx context.Context, connected *cluster.Cluster, status view.Status) error {
	for all := status.All; ; {
		if err := c.showWatched(status); err != nil {
			return err
		}
		for status.Snapshot = nil; status.Snapshot == nil; {
			err := connected.Sleep(ctx, watchInterval)
			if err == nil {
				status, err = c.readStatus(ctx, connected, all)
			}
			switch {
			case ctx.Err() != nil:
				return nil
			case errors.Is(err, cluster.ErrUnavailable):
				c.progress.Waiting("Trying again: " + err.Error())
			case status.Snapshot == nil:
				return err
			}
		}
	}
}

func (c *call) showWatched(status view.Status) error {
	c.progress.Clear()
	switch c.format {
	case view.Tabular:
		c.Stdout.Redraw(status.Lines(c.Stdout))
		return nil
	case view.YAML:
		c.Stdout.Print("---")
	case view.JSON:
	}
	return view.Encode(c.Stdout, c.format, status.Document())
}
