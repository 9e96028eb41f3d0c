// The dispatch program of the slurmctld charm. Under the name muster-controller it does what a controller needs outside hooks.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-hpc/muster/charm/holdlock"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() {
	holdlock.RunIfAsked()
	if filepath.Base(os.Args[0]) != filepath.Base(slurmctld.Program) {
		juju.Main(slurmctld.New())
	}
	if err := slurmctld.RunProgram(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
