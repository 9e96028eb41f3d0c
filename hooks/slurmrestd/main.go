// The dispatch program of the slurmrestd charm. Under the name muster-rest-tls it is the TLS proxy.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/muster-hpc/muster/charm/holdlock"
	"github.com/muster-hpc/muster/charm/slurmrestd"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() {
	holdlock.RunIfAsked()
	if filepath.Base(os.Args[0]) != filepath.Base(slurmrestd.Program) {
		juju.Main(slurmrestd.New())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := slurmrestd.RunProgram(ctx, os.Args[1:])
	stop()
	if err != nil {
		// A unit's status quotes the line that has this prefix.
		fmt.Fprintln(os.Stderr, "fatal:", err)
		os.Exit(1)
	}
}
