// The dispatch program of the slurmd charm. Under the name muster-health it does what the node needs outside hooks.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-hpc/muster/charm/holdlock"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() {
	holdlock.RunIfAsked()
	if filepath.Base(os.Args[0]) != slurmd.HealthProgram {
		juju.Main(slurmd.New())
	}
	if err := slurmd.RunHealth(context.Background(), host.Local(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
