// Command juju-slurm is the `juju slurm` plugin: it shows a Muster cluster, and removes or
// maintains its nodes without losing a job.
//
// It links github.com/juju/juju, which is under the AGPL.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cli"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/jujuapi"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/host"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], command.Environment{
		Name:      typedName(),
		Stdin:     os.Stdin,
		Stdout:    view.ScreenOf(os.Stdout, os.Getenv),
		Stderr:    view.ScreenOf(os.Stderr, os.Getenv),
		Clock:     host.Local().Clock,
		OpenModel: jujuapi.Connect,
	})
	stop()
	os.Exit(code)
}

// typedName returns how the operator has started the plugin. Juju's snap finds no plugin, so its users
// type the program's own name. That name also serves where the parent process cannot be seen.
func typedName() string {
	if parent, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", os.Getppid())); string(parent) == "juju\n" {
		return "juju slurm"
	}
	return shellquote.Join(os.Args[0])
}
