// Package plugintest runs `juju slurm` inside a test, on the test's own model and clock. It does not link Juju.
package plugintest

import (
	"context"
	"io"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cli"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/host"
)

// What the plugin asks of Juju, and the types in those calls.
//
//nolint:revive // Package cluster describes each.
type (
	Model         = cluster.Model
	Application   = cluster.Application
	Unit          = cluster.Unit
	Machine       = cluster.Machine
	DeployedCharm = cluster.DeployedCharm
	Params        = cluster.Params
	Task          = cluster.Task
)

// Run runs a command line, such as "upgrade", "--no-prompt", and returns its exit code. The plugin starts no
// goroutine, and waits only in the clock's Sleep. The end of ctx is the operator's Ctrl-C.
func Run(ctx context.Context, model Model, clock host.Clock, output io.Writer, args ...string) int {
	screen := view.Screen{Writer: output}
	return cli.Run(ctx, args, command.Environment{
		Name: "juju slurm", Stdin: strings.NewReader(""), Stdout: screen, Stderr: screen, Clock: clock,
		OpenModel: func(context.Context, string) (Model, error) { return model, nil },
	})
}
