// Command dispatch is the probe charm's binary.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/tests/contract/probe"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if _, err := os.Stat(probe.SocketOnlyFile); err == nil {
		if err := os.Setenv("PATH", ""); err != nil {
			return err
		}
	}
	env, release := juju.LocalEnvironment()
	defer release()
	return probe.Dispatch(context.Background(), env)
}
